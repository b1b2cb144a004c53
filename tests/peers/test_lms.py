"""The language models against KenLM, which reads their ARPA export."""

import json

import kenlm
import pytest

MARKS = ["<s>", "</s>", "<unk>", "<UNK>"]


def escaped(word):
    return "\\" + word if word.lstrip("\\") in MARKS else word


def assert_kenlm_agrees(folder, words, lexical_probe):
    ours = lexical_probe("lms", folder, words)
    for column, domain in enumerate(["code", "english"]):
        unigrams = kenlm.Model(str(folder / f"{domain}-words.arpa"))
        theirs = [unigrams.score(escaped(word), bos=False, eos=False) for word in words]
        assert [row[column] for row in ours] == pytest.approx(theirs, abs=1e-4)

        characters = kenlm.Model(str(folder / f"{domain}-characters.arpa"))
        assert characters.order == 6
        # `score` would sum in single precision.
        theirs = [sum(score for score, _, _ in characters.full_scores(" ".join(word))) for word in words]
        assert [row[2 + column] for row in ours] == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize("max_words", [1_000_000, 5000])
def test_real_words_score_as_in_kenlm(stackmill, data, tmp_path, probe_words, lexical_probe, max_words):
    settings = [f"dump={data}/dumps/quantumcomputing-2018/Posts.xml", f"data={data}", f"lms.max_words={max_words}"]
    stackmill("run", "cpu", "lms", "--root", tmp_path, *(f"--set={one}" for one in settings))
    folder = tmp_path / "checkpoints/cpu/lms"
    pruned = json.loads((folder / "manifest.json").read_text())["counts"]["english_pruned_distinct_words"]
    assert (pruned > 0) == (max_words == 5000)
    assert_kenlm_agrees(folder, probe_words, lexical_probe)


@pytest.mark.parametrize("text", ["a", "ab ba ab ba", r"<s> <s> </s> <unk> <UNK> \<s> \data\ \end\ # 語"])
def test_odd_texts_give_models_that_kenlm_reads(stackmill, tmp_path, lexical_probe, text):
    (tmp_path / "text.txt").write_text(text, encoding="utf-8")
    stackmill("run", "demo", "lms", "--root", tmp_path, f"--set=lms.english={tmp_path}/text.txt")
    assert_kenlm_agrees(tmp_path / "checkpoints/demo/lms", [*text.split(), *MARKS, "zq"], lexical_probe)
