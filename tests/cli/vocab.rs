//! `vocab` and `pack`.

use std::fs;

use stackmill::internals::lexical::{PackedCorpus, Subwords};

use crate::jobs::Project;
use crate::support::{Expect, assert_mentions, case, read_json};

const OUTPUTS: [&str; 6] = [
    "vocab/tokenizer.json",
    "pack/pack.json",
    "pack/ids.bin",
    "pack/word_starts.bin",
    "pack/sentences.bin",
    "pack/documents.bin",
];

/// The outputs of a fresh run.
fn outputs(project: &Project, arguments: &[&str]) -> [Vec<u8>; 6] {
    fs::remove_dir_all(project.path("corpus")).ok();
    project.run(arguments).succeeds();
    OUTPUTS.map(|name| fs::read(project.path("corpus/job").join(name)).unwrap())
}

fn count(project: &Project, stage: &str, name: &str) -> u64 {
    read_json(&project.path(&format!("corpus/job/{stage}/manifest.json")))["counts"][name].as_u64().unwrap()
}

/// Each document's sentences, with `+` before a piece that starts no word.
fn spelled(project: &Project) -> Vec<Vec<String>> {
    let folder = project.path("corpus/job/pack");
    let (corpus, subwords) = (PackedCorpus::open(&folder).unwrap(), Subwords::load(&folder).unwrap());
    let piece =
        |at| format!("{}{}", if corpus.starts_word(at) { " " } else { "+" }, subwords.piece(corpus.id(at)).unwrap());
    let sentence = |index| corpus.sentence(index).map(piece).collect::<String>().trim().to_owned();
    (0..corpus.documents()).map(|index| corpus.document(index).map(sentence).collect()).collect()
}

#[test]
fn vocab_repeatable() {
    let project = Project::with_posts(fs::read_to_string(case("vocab-repeatable/corpus.txt")).unwrap().lines());
    let first = outputs(&project, &["--set=vocab.size=40", "--threads=1"]);
    assert_eq!(Subwords::load(&project.path("corpus/job/vocab")).unwrap().len(), 40);
    for threads in ["1", "2", "5"] {
        assert!(outputs(&project, &["--set=vocab.size=40", "--threads", threads]) == first);
    }
}

#[test]
fn neither_threads_nor_spilling_change_a_byte() {
    let project = Project::with_posts((0..9000).map(|post| format!("Use v{} now. See w{post}.", post % 97)));
    let settings = ["--set=vocab.size=300", "--set=vocab.max_words=500"];
    let roomy = outputs(&project, &[&settings[..], &["--threads=1"]].concat());
    assert_eq!(count(&project, "vocab", "spills"), 0);
    assert!(outputs(&project, &[&settings[..], &["--threads=4", "--memory=256K"]].concat()) == roomy);
    assert!(count(&project, "vocab", "spills") > 1);
    assert_eq!(count(&project, "vocab", "distinct_words"), 9000 + 97 + 4);
    assert_eq!(count(&project, "vocab", "dropped_rare_words"), 9000 + 97 + 4 - 500);
    assert_eq!(count(&project, "pack", "documents"), 9000);

    let refusal = project.run(&["--memory=256K"]).fails();
    assert_mentions(&refusal, &["9,101 distinct words needs --memory 2M", "vocab.max_words"]);
    assert!(!project.path("corpus/job/vocab/manifest.json").exists());
}

#[test]
fn the_pack_keeps_documents_sentences_words_case_and_code() {
    let project =
        Project::with_posts(["<p>Café has <code>math.h</code> too.</p><p>Use café</p>", "<pre>x</pre>", "Bye"]);
    assert_mentions(&project.run(&["--set=vocab.size=999"]).succeeds(), &["yields no more of the 999"]);
    assert_eq!(spelled(&project), [vec!["Café has ` math+.+h ` too .", "Use café"], vec!["Bye"]]);
}

#[test]
fn a_base_model_takes_the_place_of_vocab() {
    let project = Project::with_posts(["Use git"]);
    fs::create_dir(project.path("model")).unwrap();
    Subwords::word_piece(["U", "##se"]).unwrap().save(&project.path("model")).unwrap();
    project.run(&["--set=base_model=model"]).succeeds();
    assert_eq!(spelled(&project), [["U+##se [UNK]"]]);
    assert_eq!(count(&project, "pack", "unknown_pieces"), 1);
    assert!(!project.path("corpus/job/vocab").exists());

    fs::write(project.path("model/tokenizer.json"), "{").unwrap();
    assert_mentions(&project.run(&["--set=base_model=model"]).fails(), &["model/tokenizer.json cannot be used"]);
}

#[test]
fn a_corpus_without_prose_is_refused() {
    let project = Project::with_posts(["<pre>x = 1</pre>"]);
    assert_mentions(&project.run(&[]).fails(), &["vocab", "corpus/job/corpus has no"]);
    assert!(!project.path("corpus/job/vocab/manifest.json").exists());
}
