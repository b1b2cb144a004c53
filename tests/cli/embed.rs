//! The `embed` command.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::extract::Desk;
use crate::support::{Expect, assert_mentions, case, read_json, stackmill};
use crate::tables::rows;

fn embedded(texts: &[&str], arguments: &[&str]) -> Vec<Value> {
    let (desk, small) = (Desk::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("models/small"));
    for name in ["config.json", "model.safetensors", "tokenizer.json"] {
        desk.write(&format!("encoder/{name}"), fs::read(small.join(name)).unwrap());
    }
    desk.write("a.jsonl", texts.iter().map(|text| format!("{}\n", json!({"text": text}))).collect::<String>());
    stackmill(desk.0.path()).args(["embed", "a.jsonl", "--out=out", "--model=encoder"]).args(arguments).succeeds();
    rows(&desk.out(), "embeddings")
}

fn cosine(a: &Value, b: &Value) -> f64 {
    let [a, b] = [a, b].map(|row| row["embedding"].as_array().unwrap().iter().map(|value| value.as_f64().unwrap()));
    a.zip(b).map(|(a, b)| a * b).sum()
}

#[test]
fn each_sentence_or_document_gets_a_unit_vector_whatever_its_batch() {
    let texts = ["I use Java. It fails.", "", "It fails."];
    let sentences = embedded(&texts, &[]);
    let places = sentences.iter().map(|row| json!([row["doc_id"], row["field"], row["sentence"]]));
    assert_eq!(Value::from_iter(places), json!([["1", "text", 0], ["1", "text", 1], ["3", "text", 0]]));
    assert_eq!(sentences[1]["embedding"], sentences[2]["embedding"]);
    assert!((cosine(&sentences[0], &sentences[0]) - 1.0).abs() < 1e-5 && cosine(&sentences[0], &sentences[1]) < 0.99);
    let documents = embedded(&texts, &["--per=document"]);
    assert!(documents.len() == 2 && documents[0]["sentence"].is_null());
    assert_eq!(documents[1]["embedding"], sentences[2]["embedding"]);
    let rounded = cosine(&embedded(&texts, &["--precision=int8"])[0], &sentences[0]);
    assert!(0.99 < rounded && rounded < 0.999_999, "{rounded}");
}

#[test]
fn the_end_of_a_long_text_counts() {
    let [cats, code] = ["the cat sleeps ", "import numpy "].map(|end| "a b c d ".repeat(200) + &end.repeat(200));
    let found = embedded(&[&cats, &code], &[]);
    assert!(found.len() == 2 && cosine(&found[0], &found[1]) < 0.99);
}

#[test]
fn a_models_own_pooling_is_used_and_a_further_layer_is_refused() {
    let (desk, folder) = (Desk::new(), case("embed-cls-pooling"));
    Command::new("cp").arg("-R").arg(folder.join(".")).arg(desk.0.path()).succeeds();
    let embed = || {
        let mut command = stackmill(desk.0.path());
        command.args(["embed", "input.jsonl", "--model=model", "--precision=f32", "--out=out"]);
        command
    };
    embed().succeeds();
    let (found, expected) = (rows(&desk.out(), "embeddings"), read_json(&folder.join("vectors.json")));
    assert_eq!(found.len(), 2);
    for (at, row) in found.iter().enumerate() {
        assert!((cosine(row, &json!({"embedding": expected[at]})) - 1.0).abs() < 1e-5);
    }
    let modules = fs::read_to_string(desk.path("model/modules.json")).unwrap();
    desk.write("model/modules.json", modules.replace("Normalize", "Dense"));
    assert_mentions(&embed().fails(), &["modules.json has a Dense module"]);
}
