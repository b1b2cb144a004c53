use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::join;
use crate::software::Mention;
use crate::text::{Analyzer, Markup, Style};

const SYSTEMS: [&str; 4] = ["Windows", "Ubuntu", "macOS", "Darwin"];
const OTHERS: [&str; 12] =
    ["Python", "numpy", "react", "Node", "TensorFlow", "CUDA", "cuDNN", "Chrome", "SPSS", "lme4", "Django", "Office"];

/// Returns each `name=version` of a text, for a tagger that knows the names above and has no label for versions.
fn joined(source: &str, style: Style) -> String {
    let mut analyzer = Analyzer::new(style);
    let analysis = analyzer.analyze(source, Markup::Markdown);
    let mut mentions = Vec::new();
    for name in SYSTEMS.into_iter().chain(OTHERS) {
        let kind = if SYSTEMS.contains(&name) { "Operating_System" } else { "Library" };
        for (start, _) in analysis.prose.match_indices(name) {
            let sentence = analysis.sentences.partition_point(|own| analysis.sentence_bytes(own).end <= start);
            let mention = Mention::in_prose(analysis, sentence, start..start + name.len(), kind, 1.0);
            mentions.push(Mention { name: Some(name.into()), name_type: Some(kind), ..mention });
        }
    }
    mentions.sort_by_key(|mention| mention.bytes.start);
    join(analysis, &mut mentions);
    let pairs = mentions.iter().filter_map(|own| Some(format!("{}={}", own.text, own.version.as_ref()?)));
    Vec::from_iter(pairs).join(" ")
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let results = cases.iter().map(|(source, expected)| (source, joined(source, Style::StackOverflow), expected));
    let wrong = Vec::from_iter(results.filter(|(_, found, expected)| found != *expected));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_version_joins_the_name_in_its_phrase() {
    check(&[
        ("Python 3.8 on Windows 10, and Node (v18.1.0-rc.2).", "Python=3.8 Windows=10 Node=18.1.0-rc.2"),
        ("Use numpy==1.26.4, react@^18.2.0 and Python3.x.", "numpy=1.26.4 react=18.2.0 Python=3.x"),
        ("It needs version 2 of Django and the 1.1 release of numpy.", "Django=2 numpy=1.1"),
        ("I upgraded Django in my project from 1.2 to 1.3.", "Django=1.3"),
        ("The version of Node that I use is 18.", "Node=18"),
        ("macOS Big Sur and macOS Ventura (13.5.1), Windows XP", "macOS=Big Sur macOS=13.5.1 Windows=XP"),
        ("Office 2007 in Python:3.9-slim, Python 3.8-3.10", "Office=2007 Python=3.9 Python=3.8"),
        ("Python3 3.6.9, and Django from version 1.2 to version 0.9.0.1", "Python=3.6.9 Django=0.9.0.1"),
        ("Django on Python 3.8", "Python=3.8"),
        ("The 3.x branch of Django. It broke when numpy released v2.1.0.", "Django=3.x numpy=2.1.0"),
        ("Starting with version 4.2, Django has it. Since v18, react does too.", "Django=4.2 react=18"),
    ]);
}

#[test]
fn other_numbers_join_nothing() {
    let sources = [
        "Windows 64-bit, Ubuntu 64 bit and Windows 32",
        "I ran Python 3 times, with Node 4 workers, and Chrome 1.5 GB, and numpy 2.5x faster.",
        "Django 8000, Node:3000, Django 404 and Python 2021",
        "Node 127.0.0.1, Ubuntu 2022-03-29, Chrome 10:30 and numpy 0.123456",
        "It fails on Windows since 2.1.0.",
        "Since v2, Windows is supported. Get version 0.10.2 for macOS.",
        "Run Python:\n```\n3.8.1\n```",
        "### Python version\n\nNone\n\n```\n3.8.1\n```",
        "react-dom 18.2.0, Python3-pip and Node-1.yml",
        "OS (e.g., Ubuntu 16.04): none",
        "### Python\n\n2. Run it",
        "| Op | numpy |\n|-|-|\n| add | 5.60 |",
    ];
    check(&sources.map(|source| (source, "")));
}

#[test]
fn forms_and_tables_give_versions() {
    check(&[
        ("Python version: 3.8\nOS version: Darwin arm64 22.6.0", "Python=3.8 Darwin=22.6.0"),
        ("OS version: Windows_NT x64 10.0.19045", "Windows=10.0.19045"),
        (
            "### TensorFlow version\n\ntf 2.13\n\n### CUDA/cuDNN version\n\n11.8/8.6",
            "TensorFlow=2.13 CUDA=11.8 cuDNN=8.6",
        ),
        ("- TensorFlow version (use command below):2.11", "TensorFlow=2.11"),
        ("### What version of Node are you using?\n\nv20", "Node=20"),
        ("- Browser: Chrome\n- Version: 91\n- OS: Ubuntu\n- Version: 2.3", "Chrome=91"),
        ("Name|Author|Version\n-|-|-\nnumpy|Node|1.26.4\nreact|you|none", "numpy=1.26.4"),
        ("Node/react: 18.2.0/16.1", "Node=18.2.0 react=16.1"),
        ("```\n1.0\n```\n### Node version\n```\n$ node -v\nv20.1.0\n```\n### Steps", "Node=20.1.0"),
        ("**Django version**\r\n\r\n```text\r\nDjango 4.2\r\n```", "Django=4.2"),
        ("| Python | Django |\n|-|-|\n| 3.8 | 4.2 |", "Python=3.8 Django=4.2"),
    ]);
}

#[test]
fn the_tokens_of_papers_give_the_same_versions() {
    let source = "We used SPSS version 22.0 (IBM Corp.) and the lme4 package (v1.1-35).";
    assert_eq!(joined(source, Style::Papers), "SPSS=22.0 lme4=1.1-35");
}

#[test]
fn a_version_that_is_set_stays() {
    let mut analyzer = Analyzer::default();
    let analysis = analyzer.analyze("R 4.3", Markup::None);
    let mention = Mention::in_prose(analysis, 0, 0..1, "Language", 1.0);
    let mut mentions = [Mention { name: Some("R".into()), version: Some("4".into()), ..mention }];
    join(analysis, &mut mentions);
    assert_eq!(mentions[0].version.as_deref(), Some("4"));
}

#[test]
fn a_list_of_versions_declares_its_packages() {
    let source = "- cftime: 1.0.4\n- Build: 1.2.3\n- six==1.16.0\n- ratio: 0.5\n\nPackage|Version\n-|-\nattrs|23.1";
    let mut analyzer = Analyzer::default();
    let analysis = analyzer.analyze(source, Markup::Markdown);
    let declared = |label: &str| super::add_declared(analysis, &[label.to_owned()], Vec::new());
    assert_eq!(Vec::from_iter(declared("B-Library").iter().map(|own| own.text)), ["cftime", "six", "attrs"]);
    assert!(declared("B-Gene").is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_version_is_a_part_of_any_text(parts in prop::collection::vec(prop::sample::select(vec![
        "Python", "Ubuntu", " version", " of ", " to ", "v", "1", "2.3", ".", "-", ":", "(", ")", " ", "é", "：", "\n",
        "\n\n", "### ", "|", "\n-|-\n", "rc", "/",
    ]), 0..60)) {
        let source = parts.concat();
        for pair in joined(&source, Style::StackOverflow).split_terminator(' ') {
            let version = pair.split_once('=').unwrap().1;
            prop_assert!(source.contains(version) && version.starts_with(['1', '2']), "{pair}");
        }
    }
}
