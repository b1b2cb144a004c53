"""The `small` tagger and a spaCy pipeline that learned the StackOverflow NER corpus's training split: speed and F1.

STACKMILL names the binary and DATA the folder of real data. SMALL names a tagger to take `small`'s place.
The pipeline is spaCy's own default for CPUs. It is trained once, into the folder that SPACY_MODEL names.
"""

import json
import multiprocessing
import os
import sys
import tempfile
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

# Each process has one core, and NumPy reads this as it is imported.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import spacy
from posts import path_of, posts_of, rows_of, sentences_of, texts_of
from sides import CORES, ours, race, stackmill, timed
from spacy.cli.init_config import init_config
from spacy.cli.train import train
from spacy.tokens import Doc, DocBin
from spacy.training import biluo_tags_to_spans, iob_to_biluo
from thinc.api import NumpyOps, set_current_ops

SMALL = os.environ.get("SMALL", "small")
EPOCHS, STEPS_BETWEEN_SCORES, POSTS_IN_BATCH = 10, 800, 16
FOLDER = Path(os.environ.get("SPACY_MODEL", f"checkpoints/spacy-{spacy.__version__}"))
# How the corpus's raw types become the paper's 20, or none.
MERGED = {
    **dict.fromkeys(["library_function", "function_name"], "Function"),
    **dict.fromkeys(["library_class", "class_name"], "Class"),
    **dict.fromkeys(["library_variable", "variable_name"], "Variable"),
    **dict.fromkeys(["output_block", "error_name", "keyboard_ip", "licence", "data_set_name"], ""),
    "organization": "Website",
}


def merged(tag: str) -> str:
    kind = MERGED.get(tag[2:].lower(), tag[2:])
    return tag[:2] + kind if kind else "O"


def document(vocabulary: Any, post: str) -> Any:
    """With the corpus's own words and sentences, which no mention crosses."""
    sentences = sentences_of(post)
    starts = [at == 0 for words in sentences for at in range(len(words))]
    return Doc(vocabulary, words=[word for words in sentences for word in words], sent_starts=starts)


def labelled(split: str) -> Any:
    vocabulary, documents = spacy.blank("en").vocab, DocBin()
    for post in posts_of(split):
        words = document(vocabulary, post)
        tags = [tag for rows in rows_of(post) for tag in iob_to_biluo([merged(row[1]) for row in rows])]
        words.ents = biluo_tags_to_spans(words, tags)
        documents.add(words)
    return documents


def learn(scratch: Path) -> None:
    """Keeps the checkpoint that is best on dev."""
    settings = {"training.max_epochs": EPOCHS, "training.eval_frequency": STEPS_BETWEEN_SCORES}
    paths = {f"paths.{split}": str(scratch / f"{split}.spacy") for split in ["train", "dev"]}
    for split in ["train", "dev"]:
        labelled(split).to_disk(paths[f"paths.{split}"])
    init_config(lang="en", pipeline=["ner"], optimize="efficiency").to_disk(scratch / "config.cfg")
    unfinished = FOLDER.with_name(f"{FOLDER.name}.unfinished")
    use_numpy_products()
    with redirect_stdout(sys.stderr):
        train(scratch / "config.cfg", unfinished, overrides=settings | paths)
    unfinished.rename(FOLDER)


def use_numpy_products() -> None:
    """spaCy's own library has only unvectorized products for processors that it does not know, such as Zen 5."""
    set_current_ops(NumpyOps(use_blis=False))


@cache
def pipeline() -> Any:
    use_numpy_products()
    return spacy.load(FOLDER / "model-best")


def count_mentions(texts: list[str]) -> int:
    return sum(len(found.ents) for found in pipeline().pipe(texts, batch_size=POSTS_IN_BATCH))


def compare_speeds(scratch: Path) -> None:
    """spaCy has a process on each core, which has loaded the pipeline, and sends back only a count."""
    texts = [text for split in ["train", "dev", "test"] for text in texts_of(split)]
    with multiprocessing.Pool(CORES, pipeline) as pool:

        def theirs(texts: list[str]) -> float:
            return timed(lambda: pool.map(count_mentions, [texts[core::CORES] for core in range(CORES)]))

        sides = {"small, int8": ours(scratch, SMALL), "spaCy": theirs}
        race(sides, texts, sum(len(text.split()) for text in texts), "words", [(0, 1)])


def compare_scores(scratch: Path) -> None:
    """spaCy does not see which words are inline code, so `small` is scored without that too."""
    posts, predictions = posts_of("test"), scratch / "spacy.txt"
    with predictions.open("w", encoding="utf-8") as lines:
        for found in pipeline().pipe(document(pipeline().vocab, post) for post in posts):
            for sentence in found.sents:
                print(
                    *(f"{word.ent_iob_}-{word.ent_type_}" if word.ent_type_ else "O" for word in sentence), file=lines
                )
    small = ["--model", SMALL, "--precision=int8"]
    subjects = {
        "small, int8": small,
        "the same without markup": [*small, "--without-markup"],
        "spaCy": ["--score", str(predictions)],
    }
    print("Micro F1 on the test split")
    for name, options in subjects.items():
        scores = json.loads(stackmill("eval", "--data", path_of("test"), "--json", *options))
        print(f"  {name:30} {scores['micro']['f1']:7.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        if not FOLDER.exists():
            learn(Path(temporary))
        compare_speeds(Path(temporary))
        compare_scores(Path(temporary))
