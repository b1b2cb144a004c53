//! Threads, shards and reruns never change the rows.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use stackmill::internals::tables::SentenceReader;

use crate::extract::{Desk, sample_dump};
use crate::support::{Expect, assert_mentions, case, stackmill};
use crate::tables::{all_rows, counts, files_of};

fn write_times(desk: &Desk) -> Vec<(PathBuf, SystemTime)> {
    let files = files_of(&desk.out(), "snippets").into_iter();
    files.map(|path| (path.clone(), path.metadata().unwrap().modified().unwrap())).collect()
}

#[test]
fn any_threads_parts_and_shards_give_the_same_rows() {
    let expected = all_rows(&Desk::extracted(sample_dump(), &["--threads=1"]).out());
    assert!(all_rows(&Desk::extracted(sample_dump(), &["--threads=5", "--part-size=2K"]).out()) == expected);
    for count in [2, 3, 7] {
        let desk = Desk::new();
        let start = |index| {
            let mut command = desk.extract(sample_dump(), &[&format!("--shard={index}/{count}")]);
            command.stdout(Stdio::null()).spawn().unwrap()
        };
        let at_once: Vec<_> = (1..count).rev().map(start).collect();
        assert!(at_once.into_iter().all(|mut shard| shard.wait().unwrap().success()));
        assert_mentions(&SentenceReader::open(&desk.out()).err().unwrap().to_string(), &["run its shard 0/"]);
        assert!(start(0).wait().unwrap().success());
        assert!(all_rows(&desk.out()) == expected, "{count} shards");
        assert_eq!(SentenceReader::open(&desk.out()).unwrap().rows(), expected[1].len() as u64);
    }
}

#[test]
fn shards_of_another_count_setting_or_stream_are_refused() {
    let desk = Desk::extracted(sample_dump(), &["--shard=0/2"]);
    assert_mentions(&desk.extract(sample_dump(), &["--shard=1/3"]).fails(), &["begun with 2 shards"]);
    assert_mentions(&desk.extract(sample_dump(), &["--shard=1/2", "--keep-text"]).fails(), &["keep_text changed"]);

    let desk = Desk::new();
    let piped = |name: &str, shard| {
        let mut command = desk.extract("-", &["--part-size=200", shard]);
        command.stdin(fs::File::open(case(name).join("Posts.xml")).unwrap());
        command
    };
    piped("planted-rows", "--shard=0/2").succeeds();
    assert_mentions(&piped("deleted-posts", "--shard=1/2").fails(), &["shards of another input"]);
    piped("planted-rows", "--shard=1/2").succeeds();
    assert_eq!(desk.ids(), ["11"]);
}

#[test]
fn resume_after_kill() {
    let (input, small_parts) = (case("resume-after-kill/input.jsonl"), ["--part-size=200", "--site=jobs"]);
    let desk = Desk::new();
    let mut killed = desk.extract("-", &small_parts).stdin(Stdio::piped()).spawn().unwrap();
    killed.stdin.as_mut().unwrap().write_all(&fs::read(&input).unwrap()[..1200]).unwrap();
    while write_times(&desk).len() < 3 {
        assert!(killed.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_mentions(&desk.extract("-", &small_parts).fails(), &["another run is writing"]);
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert!(!desk.path("out/manifest.json").exists());
    assert!(all_rows(&desk.out())[0].len() < 40, "each file reads, and some are missing");

    let finished = write_times(&desk);
    desk.extract("-", &small_parts).stdin(fs::File::open(&input).unwrap()).succeeds();
    assert!(write_times(&desk).starts_with(&finished));
    let unbroken = Desk::extracted(&input, &small_parts);
    assert_eq!((all_rows(&desk.out()), counts(&desk.out())), (all_rows(&unbroken.out()), counts(&unbroken.out())));
    assert_eq!(desk.ids(), Vec::from_iter((1..=40).map(|number| format!("d{number}"))));
}

#[test]
fn a_run_that_stopped_inside_a_file_or_an_archive_goes_on_from_its_last_whole_part() {
    for input in [case("rows-out-of-order"), case("site-archive-many-members/site-bzip2.7z")] {
        let (desk, parts) = (Desk::new(), ["--part-size=100"]);
        // The second part gets its documents and its sentences, and cannot get its snippets.
        let obstacle = desk.path("out/snippets/part-00000-of-00001-000001.parquet");
        fs::create_dir_all(&obstacle).unwrap();
        assert_mentions(&desk.extract(&input, &parts).fails(), &["cannot write to out"]);
        fs::remove_dir(obstacle).unwrap();
        let finished = write_times(&desk);
        desk.extract(&input, &parts).succeeds();
        assert!(finished.len() == 1 && write_times(&desk).starts_with(&finished));
        let unbroken = Desk::extracted(&input, &[]);
        assert_eq!((all_rows(&desk.out()), counts(&desk.out())), (all_rows(&unbroken.out()), counts(&unbroken.out())));
    }
}

#[test]
fn a_rerun_skips_the_same_input_and_leaves_nothing_of_another() {
    for input in ["a.jsonl", "-"] {
        let desk = Desk::new();
        let run = |ids: &[&str]| {
            let lines: String = ids.iter().map(|id| format!("{{\"id\": \"{id}\", \"text\": \"Hi\"}}\n")).collect();
            let file = fs::File::open(desk.write("a.jsonl", lines)).unwrap();
            desk.extract(input, &["--part-size=1"]).stdin(file).succeeds();
            assert_eq!(desk.ids(), ids);
            write_times(&desk)
        };
        let own_file = desk.write("out/notes.txt", "mine");
        assert_eq!(run(&["a", "b", "c"]), run(&["a", "b", "c"]));
        run(&["a", "x"]);
        assert!(own_file.exists());
    }
}

#[test]
fn mending_or_extending_an_input_keeps_the_parts_before_the_change() {
    let (desk, parts) = (Desk::new(), ["--part-size=1"]);
    desk.write("a.jsonl", "{\"text\": \"One\"}\n{\"text\": \"Two\"}\n{\"text\": \"Thr");
    assert_mentions(&desk.extract("a.jsonl", &parts).fails(), &["cut off"]);
    let mut text = "{\"text\": \"One\"}\n{\"text\": \"Two\"}\n".to_owned();
    for _ in 0..2 {
        let finished = write_times(&desk);
        text += "{\"text\": \"More\"}\n";
        let input = desk.write("a.jsonl", &text);
        desk.extract("a.jsonl", &parts).succeeds();
        assert!(finished.len() >= 2 && write_times(&desk).starts_with(&finished));
        assert_eq!(all_rows(&desk.out()), all_rows(&Desk::extracted(input, &[]).out()));
    }
}

#[test]
fn a_part_is_redone_when_the_same_text_is_to_be_read_otherwise() {
    let desk = Desk::new();
    for (name, text) in [
        ("a.csv", "id,body,other\n1,**<b>Hi</b>**,x\n"),
        ("a.csv", "id,body,PostTypeId\n1,**<b>Hi</b>**,x\n"),
        ("a.csv", "id,text,PostTypeId\n1,**<b>Hi</b>**,x\n"),
        ("a.txt", "**Hi**"),
        ("b.txt", "**Hi**"),
        ("b.md", "**Hi**"),
    ] {
        let input = desk.write(name, text);
        fs::remove_file(desk.path("out/manifest.json")).ok();
        desk.extract(&input, &["--site=s", "--overwrite"]).succeeds();
        assert_eq!(all_rows(&desk.out()), all_rows(&Desk::extracted(input, &["--site=s"]).out()), "{name} {text}");
    }
}

#[test]
fn a_command_that_finds_no_document_leaves_the_folder_finished() {
    for input in ["a.jsonl", "-"] {
        let desk = Desk::new();
        let file = desk.write("a.jsonl", "{\"text\": \"One\"}\n{\"text\": \"Two\"}\n");
        let extract = |arguments: &[&str]| {
            let mut command = desk.extract(input, arguments);
            command.arg("--part-size=1").stdin(fs::File::open(&file).unwrap());
            command
        };
        extract(&[]).succeeds();
        let finished = write_times(&desk);
        assert_mentions(&extract(&["--text-column=txt", "--overwrite"]).fails(), &["no column"]);
        fs::write(&file, "").unwrap();
        assert_mentions(&extract(&[]).fails(), &["no rows"]);
        assert!(write_times(&desk) == finished && SentenceReader::open(&desk.out()).unwrap().rows() == 2);
    }
}

#[test]
fn unfinished_tagging_is_not_replaced_over_a_forgotten_option() {
    let desk = Desk::new();
    desk.write("a.jsonl", "{\"text\": \"One\"}\n{\"text\": \"Two\"}\n{\"text\": \"Thr");
    let tag = |options: &[&str]| {
        stackmill(desk.0.path()).args(["tag", "a.jsonl", "--out=out", "--part-size=1"]).args(options).fails()
    };
    assert_mentions(&tag(&["--precision=int8"]), &["cut off"]);
    let finished = write_times(&desk);
    assert_mentions(&tag(&[]), &["holds an unfinished run", "int8 changed"]);
    assert!(finished.len() == 2 && write_times(&desk) == finished);
}
