"""gensim reads our vectors, and our tagger reads gensim's."""

import json

from gensim.models import KeyedVectors


def test_gensim_loads_the_vectors_and_finds_languages_together(stackmill, data, tmp_path):
    dump = data / "dumps/stackoverflow.com-Posts.7z"
    stackmill("run", "cpu", "glove", "--root", tmp_path, f"--set=dump={dump}", "--set=glove.epochs=10")
    folder = tmp_path / "checkpoints/cpu/glove"
    vectors = KeyedVectors.load_word2vec_format(folder / "vectors.txt", no_header=True)
    assert vectors.vectors.shape == (json.loads((folder / "manifest.json").read_text())["counts"]["known_words"], 100)
    assert vectors.doesnt_match(["Python", "Scala", "Ruby", "thread"]) == "thread"
    assert "should" in [word for word, _ in vectors.most_similar("would")]


def test_a_tagger_is_the_same_on_gensims_copy_of_the_vectors(stackmill, tmp_path):
    folder = tmp_path / "checkpoints/demo"
    stackmill("run", "demo", "bilstm_glove", "--root", tmp_path)
    weights = (folder / "bilstm_glove/model.safetensors").read_bytes()
    copy = tmp_path / "copy.vec.gz"
    KeyedVectors.load_word2vec_format(folder / "glove/vectors.txt", no_header=True).save_word2vec_format(str(copy))
    stackmill("run", "demo", "bilstm_glove", "--root", tmp_path, f"--set=bilstm_glove.encoder={copy}")
    assert (folder / "earlier/bilstm_glove-1").exists()
    assert (folder / "bilstm_glove/model.safetensors").read_bytes() == weights
