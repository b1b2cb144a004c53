"""What `pack` writes, against Python's tokenizers and transformers."""

import json
from itertools import pairwise

import numpy as np
import pyarrow.parquet as pq
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from transformers import AutoTokenizer

HUB_MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
]


@pytest.fixture(scope="module")
def pack(stackmill, data, tmp_path_factory):
    """Runs `pack` on a site with much code and mathematics, and gives the job's folder."""
    root = tmp_path_factory.mktemp("pack")
    job = root / "job.toml"
    job.write_text("[vocab]\nsize = 4096\n")

    def run(*settings):
        dump = data / "dumps/quantumcomputing-2018/Posts.xml"
        stackmill("run", job, "pack", "--root", root, f"--set=dump={dump}", *(f"--set={one}" for one in settings))
        return root / "corpus/job"

    return run


def packed_sentences(folder):
    """Each sentence as a list of the ids of each word, read as docs/vocabulary.md describes the format."""
    header = json.loads((folder / "pack.json").read_text())
    ids = np.fromfile(folder / "ids.bin", f"<u{header['id_bytes']}")
    starts_word = np.unpackbits(np.fromfile(folder / "word_starts.bin", "u1"), bitorder="little")
    assert np.bincount(ids, minlength=len(header["piece_counts"])).tolist() == header["piece_counts"]
    for start, end in pairwise(np.fromfile(folder / "sentences.bin", "<u8")):
        yield [word.tolist() for word in np.split(ids[start:end], np.flatnonzero(starts_word[start:end])[1:])]


def sentences_with_backticks(folder):
    for row in pq.read_table(folder / "sentences", columns=["tokens", "in_code"]).to_pylist():
        words = []
        for token, in_code, was_in_code in zip(row["tokens"], row["in_code"], [False, *row["in_code"]], strict=False):
            words += ["`", token] if in_code != was_in_code else [token]
        yield words + ["`"] * row["in_code"][-1]


def assert_same_ids(job, tokenizer_file):
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    unknown = tokenizer.token_to_id("[UNK]") or tokenizer.token_to_id("<unk>")
    sentences = list(sentences_with_backticks(job / "corpus"))
    assert len(sentences) > 1000
    distinct = list({word for words in sentences for word in words})
    spellings = [space + word for word in distinct for space in ["", " "]]
    encodings = tokenizer.encode_batch(spellings, add_special_tokens=False)
    ids = {spelling: encoding.ids or [unknown] for spelling, encoding in zip(spellings, encodings, strict=True)}
    for words, packed in zip(sentences, packed_sentences(job / "pack"), strict=True):
        for before, word, found in zip(["", *words], words, packed, strict=False):
            beside_a_mark = not (before.isalnum() and word.isalnum())
            assert found == ids[" " + word] or beside_a_mark and found == ids[word], words
        assert len(packed) == len(words)


def test_our_vocabulary_gives_the_same_ids_in_tokenizers(pack):
    job = pack()
    assert_same_ids(job, job / "vocab/tokenizer.json")


@pytest.mark.parametrize("model", HUB_MODELS)
def test_a_hub_tokenizer_gives_the_same_ids_and_still_loads(pack, model, tmp_path):
    original = hf_hub_download(model, "tokenizer.json")
    (tmp_path / "tokenizer.json").symlink_to(original)
    job = pack(f"base_model={tmp_path}")
    assert_same_ids(job, original)
    saved, reference = AutoTokenizer.from_pretrained(job / "pack"), Tokenizer.from_file(original)
    reference.no_padding()
    assert saved("Use NumPy's `réshape`.").input_ids == reference.encode("Use NumPy's `réshape`.").ids


def test_transformers_keeps_case_and_accents_beside_a_bert_config(pack, tmp_path):
    for file in (pack() / "vocab").glob("tokenizer*.json"):
        (tmp_path / file.name).symlink_to(file)
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    pair = tokenizer("The", "the Schrödinger")
    assert tokenizer.decode(pair.input_ids) == "[CLS] The [SEP] the Schrödinger [SEP]"
    assert pair.token_type_ids[:4] == [0, 0, 0, 1]
    assert (len(tokenizer), tokenizer.pad_token_id, tokenizer.mask_token_id) == (4096, 0, 4)
