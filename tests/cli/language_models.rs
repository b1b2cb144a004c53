//! `lms` and `fasttext`.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use flate2::write::GzEncoder;
use stackmill::internals::job::files;
use stackmill::internals::lexical::{LanguageModels, SubwordVectors};

use crate::jobs::Project;
use crate::support::{Expect, assert_mentions, case, read_json, stackmill};

const PROSE: &str = "The café isn't open.\nIt was (they say) closed in May.\n";
const SMALL_VECTORS: [&str; 3] = ["fasttext", "--set=fasttext.dimension=8", "--set=fasttext.buckets=100"];

/// A project with a post for each of `snippets`, and [`PROSE`] in the folder `english`.
fn project(snippets: impl IntoIterator<Item = impl AsRef<str>>) -> Project {
    let project = Project::with_posts(snippets.into_iter().map(|code| format!("<pre>{}</pre>", code.as_ref())));
    fs::create_dir(project.path("english")).unwrap();
    fs::write(project.path("english/prose.txt"), PROSE).unwrap();
    project
}

fn varied_code(snippets: usize) -> impl Iterator<Item = String> {
    (0..snippets).map(|at| format!("int v{} = w{at};\nreturn f{}(x);", at % 97, at % 7))
}

fn lms(project: &Project, arguments: &[&str]) -> Command {
    project.run(&[&["lms", "--set=lms.english=english"], arguments].concat())
}

fn vectors(project: &Project, arguments: &[&str]) -> Command {
    project.run(&[&SMALL_VECTORS, arguments].concat())
}

/// The models that a fresh run writes.
fn outputs(project: &Project, mut command: Command) -> Vec<Vec<u8>> {
    fs::remove_dir_all(project.path("checkpoints")).ok();
    command.succeeds();
    let paths = files::list(&project.path("checkpoints")).unwrap();
    paths.iter().filter(|path| !path.ends_with("manifest.json")).map(|path| fs::read(path).unwrap()).collect()
}

fn count(project: &Project, stage: &str, name: &str) -> u64 {
    read_json(&project.path(&format!("checkpoints/job/{stage}/manifest.json")))["counts"][name].as_u64().unwrap()
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn char_lm_no_singletons() {
    let corpus = case("char-lm-no-singletons/corpus.txt");
    let project = project([fs::read_to_string(&corpus).unwrap()]);
    lms(&project, &[&format!("--set=lms.english={}", corpus.display())]).succeeds();
    let models = LanguageModels::load(&project.path("checkpoints/job/lms")).unwrap();
    for (seen, unseen) in models.log_probabilities("ab").into_iter().zip(models.log_probabilities("zq")) {
        assert!(seen.is_finite() && unseen.is_finite() && seen > unseen, "{seen} and {unseen}");
    }
}

#[test]
fn the_demo_tells_code_from_english() {
    let root = tempfile::tempdir().unwrap();
    stackmill(root.path()).args(["run", "demo", "lms", "fasttext"]).succeeds();
    let models = LanguageModels::load(&root.path().join("checkpoints/demo/lms")).unwrap();
    let looks_like_code = |word| matches!(models.log_probabilities(word), [a, b, c, d] if a > b && c > d);
    assert!(looks_like_code("=") && !looks_like_code("the"));
    let vectors = SubwordVectors::load(&root.path().join("checkpoints/demo/fasttext")).unwrap();
    assert!(vectors.vector("unseen()").iter().any(|value| *value != 0.0));
}

#[test]
fn neither_threads_nor_spilling_change_a_language_model() {
    let project = project(varied_code(9000));
    let roomy = outputs(&project, lms(&project, &["--set=lms.max_words=200", "--threads=1"]));
    assert_eq!(count(&project, "lms", "code_spills"), 0);
    let tight = ["--set=lms.max_words=200", "--threads=4", "--memory=256K"];
    assert!(outputs(&project, lms(&project, &tight)) == roomy);
    assert_mentions(&lms(&project, &tight).succeeds(), &["spilled to disk", "pruned to 200 distinct words"]);
    assert_eq!(count(&project, "lms", "code_pruned_distinct_words"), 9000 + 97 + 7 + 4 - 200);

    for (most, what) in [("9000", "distinct words that fit --memory"), ("1000", "n-grams that fit --memory")] {
        let refusal = lms(&project, &[&format!("--set=lms.max_words={most}"), "--memory=256K"]).fails();
        assert_mentions(&refusal, &[what, "lms.max_words"]);
        assert!(!project.path("checkpoints/job/lms/manifest.json").exists());
    }
}

#[test]
fn english_is_the_same_however_it_is_saved() {
    let project = project(["x = 1"]);
    let clean = outputs(&project, lms(&project, &[]));
    let (first, second) = PROSE.split_once('\n').unwrap();
    let utf16 = format!("\u{feff}{PROSE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [
        ("windows.txt", format!("\u{feff}{}", PROSE.replace('\n', "\r\n\r\n")).into_bytes()),
        ("utf16.txt", utf16),
        ("two members.GZ", [gzipped(&PROSE[..9]), gzipped(&PROSE[9..])].concat()),
        ("first.tsv", first.into()),
        ("second", second.into()),
    ] {
        fs::write(project.path(name), bytes).unwrap();
    }
    fs::write(project.path("english/titles.tsv.gz"), gzipped("id\ttitle\n")).unwrap();
    for english in ["windows.txt", "utf16.txt", "two members.GZ", "['first.tsv', 'second']", "english"] {
        assert!(outputs(&project, lms(&project, &[&format!("--set=lms.english={english}")])) == clean, "{english}");
    }
    assert_eq!(count(&project, "lms", "dropped_english_tables"), 1);
}

#[test]
fn english_that_is_no_text_is_refused() {
    let project = project(["x = 1"]);
    let whole = gzipped(PROSE);
    for (name, bytes, message) in [
        ("latin1.txt", &b"Fine.\ncaf\xe9\n"[..], "latin1.txt, line 2: this is not UTF-8 text"),
        ("no-bom.txt", b"H\0i\0", "no-bom.txt, line 1: this is not UTF-8 text"),
        ("cut.gz", &whole[..whole.len() - 9], "the file is cut off or damaged"),
        ("blank.txt", b"\n \n", "blank.txt has no words"),
    ] {
        fs::write(project.path(name), bytes).unwrap();
        assert_mentions(&lms(&project, &[&format!("--set=lms.english={name}")]).fails(), &[name, message]);
    }
    assert_mentions(&project.run(&["lms"]).fails(), &["needs its input english", "DATA=FOLDER"]);
    assert_mentions(&lms(&project, &["--set=lms.english=3"]).fails(), &["lms.english", "give a path"]);
}

#[test]
fn a_corpus_without_code_is_refused() {
    let project = Project::with_posts(["<p>Just prose.</p>"]);
    assert_mentions(&lms(&project, &["--set=lms.english=job.toml"]).fails(), &["give a dump with code blocks"]);
    assert_mentions(&vectors(&project, &[]).fails(), &["give a dump with code blocks"]);
}

#[test]
fn vectors_that_cannot_be_trained_are_refused() {
    let project = project(varied_code(50));
    for (setting, message) in [
        ("--set=fasttext.min_count=999", "lower fasttext.min_count"),
        ("--set=fasttext.buckets=0", "buckets must be from 1"),
        ("--set=fasttext.min_ngram=7", "min_ngram must be from 1 to 6"),
        ("--set=fasttext.dim=7", "the nearest known one is dimension"),
        ("--set=fasttext.buckets=1000000000", "1,000,000,000 buckets of dimension 8 need --memory 53406M"),
        ("--memory=6K", "100 buckets and 11 words of dimension 8 need --memory"),
    ] {
        assert_mentions(&vectors(&project, &[setting]).fails(), &[message]);
    }
}

#[test]
fn killed_vectors_resume_and_only_the_seed_changes_them() {
    let project = project(varied_code(2000));
    let settings = ["--threads=1", "--set=fasttext.epochs=40", "--set=fasttext.checkpoint_seconds=0"];
    let reseeded = outputs(&project, vectors(&project, &[&settings[..], &["--set=seed=7"]].concat()));
    let unbroken = outputs(&project, vectors(&project, &settings));
    assert!(unbroken != reseeded);

    let folder = project.path("checkpoints/job/fasttext");
    fs::remove_dir_all(&folder).unwrap();
    let mut child = vectors(&project, &settings).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !folder.join("interim/checkpoint.bin").exists() {
        assert!(child.try_wait().unwrap().is_none(), "the run ended without a checkpoint");
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    vectors(&project, &settings).succeeds();
    assert!(fs::read(folder.join("fasttext.bin")).unwrap() == unbroken[0] && !folder.join("interim").exists());
}
