"""Span scores against seqeval, on random tags that hold every kind of stray I-."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from seqeval.metrics import classification_report  # type: ignore[import-untyped]
from seqeval.scheme import IOB2  # type: ignore[import-untyped]

TAGS = ["O", "O", "B-Class", "I-Class", "B-File_Name", "I-File_Name", "B-Value", "I-Value"]
SEQEVAL_OPTIONS = {"conlleval": {}, "strict": {"mode": "strict", "scheme": IOB2}}


@pytest.mark.parametrize("rule", SEQEVAL_OPTIONS)
def test_scores_match_seqeval(rule: str, tmp_path: Path) -> None:
    generator = random.Random(1)
    gold = [generator.choices(TAGS, k=generator.randint(1, 12)) for _ in range(500)]
    predicted = [[tag if generator.random() < 0.8 else generator.choice(TAGS) for tag in tags] for tags in gold]
    data, predictions = tmp_path / "gold.conll", tmp_path / "predicted.txt"
    data.write_text("\n".join("".join(f"word\t{tag}\n" for tag in tags) for tags in gold))
    predictions.write_text("".join(" ".join(tags) + "\n" for tags in predicted))

    command = [os.environ["STACKMILL"], "eval", f"--data={data}", f"--score={predictions}", f"--rule={rule}", "--json"]
    report = json.loads(subprocess.check_output(command))
    ours = report["types"] | {"micro avg": report["micro"], "weighted avg": report["weighted"]}
    theirs = classification_report(gold, predicted, output_dict=True, **SEQEVAL_OPTIONS[rule])

    assert set(ours) == set(theirs) - {"macro avg"}
    for name, scores in ours.items():
        assert scores["support"] == theirs[name]["support"]
        for own_key, their_key in [("precision", "precision"), ("recall", "recall"), ("f1", "f1-score")]:
            assert scores[own_key] == pytest.approx(100 * theirs[name][their_key])
