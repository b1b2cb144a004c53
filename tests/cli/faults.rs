//! What goes wrong on a cluster. `make test-faults` also runs the ignored tests here, which are slow or need Linux.

mod interruptions;
mod limits;

use std::fs;
use std::path::Path;

use crate::extract::{Desk, sample_dump};
use crate::support::{Expect, assert_mentions, stackmill};
use crate::tables::{all_rows, files_of};
use crate::training::trained;

/// Changes one bit, and not the size.
fn flip_bit(path: &Path, share: f64) {
    let mut bytes = fs::read(path).unwrap();
    let at = (bytes.len() as f64 * share) as usize;
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_stage_refuses_an_input_with_one_wrong_bit_and_its_remedy_works() {
    let project = trained(&["pretrain"]);
    let weights = || fs::read(project.path("checkpoints/job/pretrain/model.safetensors")).unwrap();
    let expected = weights();
    for (file, reader) in [
        ("corpus/job/corpus/sentences/part-00000-of-00001-000000.parquet", "corpus/job/vocab"),
        ("corpus/job/vocab/tokenizer.json", "corpus/job/pack"),
        ("corpus/job/pack/ids.bin", "checkpoints/job/pretrain"),
        ("checkpoints/job/pretrain/model.safetensors", "checkpoints/job/finetune"),
    ] {
        fs::remove_dir_all(project.path(reader)).unwrap_or_default();
        flip_bit(&project.path(file), 0.5);
        assert_mentions(&project.run(&[]).fails(), &[&format!("{file} is damaged"), "remove it"]);
        assert!(!project.path(reader).join("manifest.json").exists(), "{reader}");
        fs::remove_file(project.path(file)).unwrap();
        project.run(&["pretrain"]).succeeds();
        assert!(weights() == expected, "{file}");
    }
}

#[test]
fn a_damaged_part_is_never_read_and_a_resumed_run_writes_it_again() {
    let parts = ["--part-size=16K"];
    let desk = Desk::extracted(sample_dump(), &parts);
    let expected = all_rows(&desk.out());
    for table in ["documents", "sentences", "snippets"] {
        let part = files_of(&desk.out(), table).remove(1);
        flip_bit(&part, 0.05);
        let message = stackmill(desk.0.path()).args(["extract", "out", "--out", table]).fails();
        assert_mentions(&message, &[&format!("{} is damaged", part.strip_prefix(desk.0.path()).unwrap().display())]);
        assert!(!desk.path(table).join("manifest.json").exists());
        fs::remove_file(desk.path("out/manifest.json")).unwrap();
        desk.extract(sample_dump(), &parts).succeeds();
        assert!(all_rows(&desk.out()) == expected, "{table}");
    }
}
