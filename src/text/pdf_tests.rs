//! Tests text as it comes out of a PDF.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::layout_tests::slice;
use super::*;

fn words(source: &str, markup: Markup, style: Style) -> Vec<Vec<String>> {
    let mut analyzer = Analyzer::new(style);
    let post = analyzer.analyze(source, markup).post();
    post.iter().map(|words| words.iter().map(|word| word.text.to_owned()).collect()).collect()
}

#[test]
fn typeset_text_reads_as_if_typed_plainly() {
    for (typeset, plain) in [
        ("in MAT-\nLAB, Py-\nMOL and Image-\nJ", "in MATLAB, PyMOL and ImageJ"),
        ("cleaned in Py-\nthon and Mat\u{ad}\nplotlib", "cleaned in Python and Matplotlib"),
        ("the ﬁrst eﬃcient Tensorﬂow hy\u{ad}phen", "the first efficient Tensorflow hyphen"),
        ("a well-\nknown scikit-\nlearn model of COVID-\n19", "a well-known scikit-learn model of COVID-19"),
        ("the pre-\nand post-test oper-\nand", "the pre- and post-test operand"),
        (
            "a t-\ntest by Mann-\nWhitney in MAT-\nLAB and Tensor-\nFlow",
            "a t-test by Mann-Whitney in MATLAB and TensorFlow",
        ),
        ("a zorb-\nquil is a zorb-quil", "a zorb-quil is a zorb-quil"),
        ("run Zorb-\nQuil as ZorbQuil", "run ZorbQuil as ZorbQuil"),
        ("run --dry-\nrun at www.example.org/to-\nols", "run --dry-run at www.example.org/to-ols"),
        ("é ana\u{2010} \n  lysé", "é analysé"),
        ("pass it-\n--flag or -\nthis", "pass it- --flag or - this"),
    ] {
        for (markup, end) in [(Markup::None, "\n"), (Markup::None, "\r\n"), (Markup::Markdown, "\r\n")] {
            for style in [Style::StackOverflow, Style::Papers] {
                assert_eq!(words(&typeset.replace('\n', end), markup, style), words(plain, markup, style));
            }
        }
    }
}

#[test]
fn a_page_break_cuts_no_word_and_no_sentence_but_lists_and_paragraphs_stay_apart() {
    let read = |source| words(source, Markup::None, Style::StackOverflow);
    assert_eq!(read("in Py-\n\n\u{c}thon and\n\n\u{c}so on.\n\u{c}Next"), read("in Python and so on. Next"));
    assert_eq!(read("one-\n\ntwo"), [["one-"], ["two"]]);
    assert_eq!(read("- a-\n- b-\n1. c"), [["-", "a-"].as_slice(), &["-", "b-"], &["1", ".", "c"]]);
}

#[test]
fn typed_text_keeps_its_hyphens() {
    for (typed, same) in [
        ("as follows-\nint x", "as follows- int x"),
        ("the error is-\nUnknown, an is-\nsue", "the error is- Unknown, an issue"),
        ("see foo_bar-\nbaz (--foo-\nbar) in src/my-\nfile.rs", "see foo_bar-baz (--foo-bar) in src/my-file.rs"),
        ("the input/out-\nput", "the input/output"),
    ] {
        for markup in [Markup::None, Markup::Markdown] {
            assert_eq!(words(typed, markup, Style::StackOverflow), words(same, markup, Style::StackOverflow));
        }
    }
}

#[test]
fn offsets_cover_both_halves() {
    let source = "é Py-\r\nthon ﬁt";
    let mut analyzer = Analyzer::default();
    let tokens = &analyzer.analyze(source, Markup::None).tokens;
    assert_eq!(
        Vec::from_iter(tokens.iter().map(|token| slice(source, token.start..token.end))),
        ["é", "Py-\r\nthon", "ﬁt"]
    );
}

#[test]
fn many_breaks_take_linear_time() {
    for unit in ["ab-\n", "\u{c}", "a\u{ad}\n", "-\n"] {
        let source = unit.repeat(30_000);
        assert!(Analyzer::default().analyze(&source, Markup::None).tokens.len() <= 30_000);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn no_letter_is_lost_and_each_token_covers_its_own(
        source in "(ab|é|B|7|ﬁ|and|-|‐|\u{ad}| |\n|\r\n|\u{c}|\\.){0,25}",
        is_plain: bool,
    ) {
        let letters = |text: &str| text.replace('ﬁ', "fi").replace(|own: char| !own.is_alphabetic(), "");
        let mut analyzer = Analyzer::default();
        let analysis = analyzer.analyze(&source, if is_plain { Markup::None } else { Markup::Markdown });
        prop_assert!(!analysis.snippets.is_empty() || letters(&analysis.prose) == letters(&source));
        for token in &analysis.tokens {
            prop_assert_eq!(letters(&slice(&source, token.start..token.end)), letters(analysis.token_text(token)));
        }
    }
}
