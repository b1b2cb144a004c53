"""The subword vectors against the reference fastText, which reads their file."""

import json

import fasttext
import numpy as np
import pytest


@pytest.mark.parametrize(("shortest", "longest"), [(3, 6), (1, 2)])
def test_word_vectors_are_fasttexts(stackmill, data, tmp_path, probe_words, lexical_probe, shortest, longest):
    settings = {"dimension": 50, "buckets": 30_011, "min_count": 2, "min_ngram": shortest, "max_ngram": longest}
    dump = data / "dumps/quantumcomputing-2018/Posts.xml"
    options = (f"--set=fasttext.{name}={value}" for name, value in settings.items())
    stackmill("run", "cpu", "fasttext", "--root", tmp_path, f"--set=dump={dump}", *options)
    folder = tmp_path / "checkpoints/cpu/fasttext"
    model = fasttext.load_model(str(folder / "fasttext.bin"))
    assert len(model.words) == json.loads((folder / "manifest.json").read_text())["counts"]["known_words"] > 100
    assert model.get_output_matrix().shape == (len(model.words), 50)

    words = [*model.words, *probe_words, "", "two words", "__label__x"]
    theirs = np.array([model.get_word_vector(word) for word in words])
    assert np.abs(theirs).mean() > 1e-3
    np.testing.assert_allclose(lexical_probe("fasttext", folder, words), theirs, atol=1e-5)
