//! Low-rank adapters, and taggers as whole models for transformers.

use std::fs;
use std::process::Command;

use crate::jobs::Project;
use crate::server::{Reply, Server};
use crate::support::{Expect, assert_mentions, read_json};
use crate::training::{tensors, trained};

const TAGGER: &str = "checkpoints/job/finetune";
const ADAPTER: [&str; 2] = ["--set=finetune.adapter_rank=8", "--set=finetune.epochs=12"];
const BASE: &str = "checkpoints/job/pretrain";

/// A hub that has the project's own encoder under every name.
fn hub_of(project: &Project) -> Server {
    let folder = project.path(BASE);
    Server::start(move |request| match fs::read(folder.join(request.path.rsplit('/').next().unwrap())) {
        Ok(bytes) => Reply::file(&bytes, None),
        Err(_) => Reply::status(404),
    })
}

fn with_hub(project: &Project, hub: &Server, arguments: &[&str]) -> Command {
    let mut command = project.stackmill(arguments);
    command.env_clear().env("HF_ENDPOINT", &hub.url).env("HF_HOME", "hub");
    command
}

fn eval(project: &Project, hub: &Server, model: &str) -> Command {
    with_hub(project, hub, &["eval", "--data=corpus/job/sample/so-ner/test.txt", "--model", model])
}

#[test]
fn an_adapter_on_a_hub_model_is_stored_alone_and_exports_as_the_whole_model() {
    // So tiny a BERT learns little while its embeddings are frozen, with adapters or without.
    for (name, least) in [("bert", 3.0), ("modernbert", 30.0)] {
        let architecture = format!("--set=pretrain.model.architecture={name}");
        let project = trained(&["pretrain", &architecture]);
        let hub = hub_of(&project);
        let run = ["run", "job.toml", "--set=finetune.encoder=owner/tiny"];
        with_hub(&project, &hub, &run).args(ADAPTER).succeeds();
        let f1 = &read_json(&project.path(TAGGER).join("manifest.json"))["results"]["test_f1"];
        assert!(f1.as_f64().unwrap() > least, "{architecture}: {f1}");
        let stored = tensors(&project, &format!("{TAGGER}/adapter.safetensors"));
        assert!(!project.path(TAGGER).join("model.safetensors").exists());
        assert!(!stored.keys().any(|name| name.ends_with("_embeddings.weight")));
        assert!(stored.iter().all(|(name, values)| !name.contains("lora_B") || values.iter().any(|own| *own != 0.0)));

        let export = ["export", TAGGER, "--to=transformers", "--out=whole"];
        with_hub(&project, &hub, &export).succeeds();
        assert_mentions(&with_hub(&project, &hub, &export).fails(), &["already holds files"]);
        assert_eq!(eval(&project, &hub, "whole").succeeds(), eval(&project, &hub, TAGGER).succeeds());
        let [whole, base] = ["whole", BASE].map(|folder| tensors(&project, &format!("{folder}/model.safetensors")));
        for (name, values) in whole.iter().filter(|(name, _)| base.contains_key(*name) && name.ends_with("weight")) {
            assert_eq!(*values == base[name], name.ends_with("_embeddings.weight"), "{name}");
        }
    }
}

#[test]
fn an_adapter_takes_no_other_base_than_its_own() {
    let project = trained(&["pretrain"]);
    let hub = hub_of(&project);
    with_hub(&project, &hub, &["run", "job.toml", "--set=finetune.encoder=owner/tiny", ADAPTER[0]]).succeeds();
    project.run(&["pretrain", "--set=seed=7"]).succeeds();
    eval(&project, &hub, TAGGER).succeeds();
    fs::remove_dir_all(project.path("hub")).unwrap();
    let message = eval(&project, &hub, TAGGER).fails();
    assert_mentions(&message, &["owner--tiny/model.safetensors", "put these files in place"]);
}

#[test]
fn an_adapter_on_a_local_encoder_is_merged_and_resumes_exactly() {
    let (unbroken, resumed) = (trained(&ADAPTER[..1]), trained(&["pretrain"]));
    assert_mentions(&resumed.run(&[ADAPTER[0], "--set=finetune.training.stop_after=3"]).fails(), &["stopped"]);
    resumed.run(&ADAPTER[..1]).succeeds();
    let [unbroken, resumed] = [unbroken, resumed].map(|own| tensors(&own, &format!("{TAGGER}/model.safetensors")));
    assert!(unbroken == resumed && !unbroken.keys().any(|name| name.contains("lora")));
}

#[test]
fn what_transformers_would_tag_otherwise_is_not_exported() {
    let project = trained(&["--set=finetune.model.crf=true"]);
    let message = project.stackmill(&["export", TAGGER, "--to=transformers", "--out=whole"]).fails();
    assert_mentions(&message, &["has a CRF"]);
    assert!(!project.path("whole").exists());
}
