//! We delete only what we wrote.

mod overwrite;
mod stale;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rand::Rng;
use rand::seq::IndexedRandom;
use stackmill::internals::job::seed;

use crate::extract::{Desk, sample_dump};
use crate::formats::stored;
use crate::jobs::Project;
use crate::support::{Expect, assert_mentions};
use crate::tables::all_rows;

const FIRST_PART: &str = "part-00000-of-00001-000000.parquet";

fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Each folder below `folder`, and the bytes of each file or the target of each link. No link is followed.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut found = BTreeMap::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let content = match fs::read_link(&path) {
            Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
            Err(_) => fs::read(&path).ok(),
        };
        found.extend(if content.is_none() { snapshot(&path) } else { BTreeMap::new() });
        found.insert(path, content);
    }
    found
}

#[test]
fn a_stage_is_redone_around_a_users_files_and_links_in_new_and_in_old_folders() {
    let project = stored();
    put(&project.path("thesis/chapter.tex"), "years of work");
    let own = ["corpus/sentences/notes.txt", "vocab/README.md", "pack/interim/data.csv", "words/draft.partial"];
    own.iter().for_each(|name| put(&project.path("corpus/job").join(name), name));
    symlink(project.path("thesis"), project.path("corpus/job/vocab/thesis")).unwrap();
    symlink("nowhere", project.path("corpus/job/corpus/sentences/broken")).unwrap();
    for site in ["one.org", "two.org"] {
        project.run(&["pack", "words", &format!("--set=corpus.site={site}")]).succeeds();
        assert_eq!(all_rows(&project.path("corpus/job/corpus"))[0][0]["source"], site);
    }
    assert!(own.iter().all(|name| fs::read_to_string(project.path("corpus/job").join(name)).unwrap() == *name));
    assert!(project.path("corpus/job/vocab/thesis/chapter.tex").exists());
    // A user's file is no output, so it may go.
    fs::remove_file(project.path("corpus/job/vocab/README.md")).unwrap();
    assert!(!project.status(&["--set=corpus.site=two.org", "--set=stages=['pack']"]).contains("to redo"));
}

#[test]
fn an_input_among_the_outputs_is_refused() {
    let project = Project::with_posts(["<p>One post.</p>"]);
    put(&project.path("corpus/job/vocab/Posts.xml"), &fs::read_to_string(project.path("Posts.xml")).unwrap());
    symlink("corpus/job/vocab/Posts.xml", project.path("linked.xml")).unwrap();
    for dump in ["--set=dump=corpus/job/vocab/Posts.xml", "--set=dump=linked.xml"] {
        assert_mentions(&project.run(&[dump]).fails(), &["lies in ./corpus/job/vocab", "move it"]);
    }
    let desk = Desk::new();
    desk.write("out/documents/a.txt", "Words.");
    assert_mentions(&desk.extract("out/documents/a.txt", &["--overwrite"]).fails(), &["lies among the tables"]);
    desk.extract(desk.write("out/a.txt", "Words."), &[]).succeeds();
}

#[test]
fn nothing_is_written_or_removed_through_a_link_or_over_a_users_file() {
    let desk = Desk::extracted(sample_dump(), &[]);
    fs::rename(desk.path("out/sentences"), desk.path("archive")).unwrap();
    symlink("../archive", desk.path("out/sentences")).unwrap();
    let before = snapshot(desk.0.path());
    assert_mentions(
        &desk.extract(sample_dump(), &["--keep-text", "--overwrite"]).fails(),
        &["out/sentences is a link"],
    );
    assert!(snapshot(desk.0.path()) == before);

    let desk = Desk::new();
    let own = desk.write(&format!("out/snippets/{FIRST_PART}"), "mine");
    assert_mentions(&desk.extract(sample_dump(), &["--overwrite"]).fails(), &[FIRST_PART, "is in the way"]);
    assert_eq!(fs::read_to_string(own).unwrap(), "mine");
}

#[test]
fn a_report_replaces_only_a_report() {
    let project = stored();
    for _ in 0..2 {
        project.stackmill(&["report", "corpus/job/tag"]).succeeds();
    }
    put(&project.path("report.html"), "<h1>Our quarter</h1>");
    assert_mentions(&project.stackmill(&["report", "corpus/job/tag"]).fails(), &["report.html", "did not write it"]);
}

const COMMANDS: [&str; 20] = [
    "run job.toml pack words",
    "run job.toml pack words --set=corpus.keep_text=true",
    "run job.toml pack --set=vocab.size=60 --memory=1",
    "run job.toml corpus --set=corpus.until=2100 --shard=0/2",
    "run job.toml corpus --set=corpus.until=2100",
    "run job.toml somd_split lms --set=seed=3 --set=corpus.keep_text=true",
    "run job.toml pretrain --set=pretrain.steps=3 --set=pretrain.training.stop_after=1",
    "run job.toml pretrain --set=pretrain.steps=3",
    "run job.toml tag --set=tag.model=feature_crf",
    "run job.toml tag --set=tag.model=bilstm_glove --set=tag.part_megabytes=1",
    "run job.toml tag --set=tag.model=bilstm_glove --shard=1/2",
    "run job.toml tag --set=tag.model=bilstm_glove",
    "extract Posts.xml --out=out",
    "extract Posts.xml --out=out --part-size=1 --overwrite",
    "extract rows.jsonl --out=out --part-size=1",
    "extract rows.jsonl --out=out --part-size=1 --overwrite",
    "extract rows.jsonl --out=out --shard=0/2 --overwrite",
    "extract rows.jsonl --out=out --shard=1/2 --overwrite",
    "tag rows.jsonl --out=out --model=feature_crf --overwrite",
    "tag Posts.xml --out=corpus/job/tag --model=feature_crf --overwrite",
];
/// Ours, and names like ours.
const NAMES: [&str; 14] = [
    "notes.txt",
    "README.md",
    "draft.partial",
    ".started.bak",
    "manifest.json.bak",
    "tokenizer.json",
    "interim/notes.txt",
    "interim/model/mine.safetensors",
    "counts-000.partial",
    "part-00000-of-00001-000000.parquet.bak",
    "part-00000-of-00001-000002.parquet",
    "part-00000-of-00001-000000.parquet.partial",
    "sentences.bak/part-00000-of-00001-000000.parquet",
    "old/part-00000-of-00002-000000.parquet",
];

#[test]
fn users_files_and_links_survive_any_sequence_of_commands() {
    let (mut runs, mut successes) = (0, 0);
    for case in 0..12 {
        let generator =
            &mut seed::generator(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()), "plant", case);
        let (project, elsewhere, mut history) = (stored(), tempfile::tempdir().unwrap(), Vec::new());
        for tagger in ["feature_crf", "bilstm_glove"] {
            fs::rename(project.path("checkpoints/job").join(tagger), project.path(tagger)).unwrap();
        }
        let unused = |entry: &fs::DirEntry| !["lms", "pretrain"].contains(&entry.file_name().to_str().unwrap());
        let models = project.path("checkpoints/job").read_dir().unwrap().map(Result::unwrap);
        models.filter(unused).for_each(|entry| fs::remove_dir_all(entry.path()).unwrap());
        fs::create_dir(project.path("out")).unwrap();
        let mut planted = Vec::new();
        for step in 0..16 {
            let is_outputs =
                |path: &Path| ["out", "corpus", "checkpoints"].iter().any(|top| path.starts_with(project.path(top)));
            let entries = snapshot(project.0.path()).into_iter();
            let folders = Vec::from_iter(entries.filter(|(path, content)| content.is_none() && is_outputs(path)));
            for (folder, _) in folders.choose_multiple(generator, 3) {
                let mark = format!("mine-{}", planted.len());
                let (path, outside) = (folder.join(NAMES.choose(generator).unwrap()), elsewhere.path().join(&mark));
                if path.symlink_metadata().is_ok() || fs::create_dir_all(path.parent().unwrap()).is_err() {
                    continue;
                }
                match generator.random_range(0..6) {
                    0 => put(&outside, &mark),
                    1 => [FIRST_PART, "tokenizer.json", "a.partial"]
                        .iter()
                        .for_each(|name| put(&outside.join(name), &mark)),
                    2 => {}
                    _ => put(&path, &mark),
                }
                let is_link = symlink(&outside, &path).is_ok();
                planted.push((path, Some(if is_link { outside.to_str().unwrap().into() } else { mark.into_bytes() })));
            }
            put(&project.path("rows.jsonl"), &"{\"text\": \"Run Java.\"}\n".repeat(generator.random_range(1..5)));
            let (command, outside) = (COMMANDS.choose(generator).unwrap(), snapshot(elsewhere.path()));
            let output = project.stackmill(&Vec::from_iter(command.split(' '))).output().unwrap();
            history.push(command);
            assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
            (runs, successes) = (runs + 1, successes + usize::from(output.status.success()));

            let (now, context) = (snapshot(project.0.path()), format!("case {case}, step {step}, after {history:#?}"));
            assert!(snapshot(elsewhere.path()) == outside, "{context}");
            for (path, content) in &mut planted {
                // A model's folder and the tagged tables' move to `earlier/` and back with all that they hold.
                let is_in = |top: &&str| path.starts_with(project.path(top));
                if ["checkpoints", "corpus/job/tag", "corpus/job/earlier"].iter().any(is_in) {
                    now.iter().find(|(_, found)| *found == content).inspect(|(moved, _)| path.clone_from(moved));
                }
                assert!(now.get(path) == Some(content), "{} is lost in {context}", path.display());
            }
        }
    }
    assert!(successes * 2 > runs, "only {successes} of {runs} commands got to do their work");
}
