"""`embed` against sentence-transformers."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sentence_transformers import SentenceTransformer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def test_sentences_and_documents_get_the_vectors_of_sentence_transformers(stackmill, data, tmp_path):
    stackmill("extract", data / "exports/bigquery-questions.csv", "--out", tmp_path / "all", "--keep-text")
    posts = pq.read_table(tmp_path / "all/documents").select(["doc_id", "title", "body"]).slice(0, 12)
    pq.write_table(posts, tmp_path / "posts.parquet")
    peer = SentenceTransformer(MODEL, device="cpu")
    for unit, precision, tolerance in [
        ("sentence", "f32", 1e-5),
        ("document", "f32", 1e-5),
        ("sentence", "auto", 3e-3),
    ]:
        out = tmp_path / f"{unit}-{precision}"
        options = ["--model", MODEL, "--markup=html", "--per", unit, "--precision", precision]
        stackmill("embed", tmp_path / "posts.parquet", "--out", out, *options)
        texts = {}
        for row in pq.read_table(out / "sentences").to_pylist():
            key = (row["doc_id"], row["sentence"] if unit == "sentence" else None)
            texts[key] = f"{texts.get(key, '')} {row['text']}".strip()
        table = pq.read_table(out / "embeddings")
        assert pa.types.is_fixed_size_list(table["embedding"].type) and table.num_rows == len(texts)
        vectors = {(row["doc_id"], row["sentence"]): row["embedding"] for row in table.to_pylist()}
        # The peer truncates the longer ones.
        keys = [key for key, text in texts.items() if len(peer.tokenizer(text)["input_ids"]) <= peer.max_seq_length]
        assert len(keys) >= 5
        expected = peer.encode([texts[key] for key in keys])
        assert np.abs(np.array([vectors[key] for key in keys]) - expected).max() < tolerance
