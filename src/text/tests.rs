use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn analyzed(source: &str, markup: Markup) -> Analysis {
    Analyzer::default().analyze(source, markup).clone()
}

/// Tokens with spaces between them, inline code in backticks, ` | ` between sentences and `> ` before quoted ones.
fn shown(source: &str, markup: Markup) -> String {
    let analysis = analyzed(source, markup);
    let token = |token: &Token| format!("{0}{1}{0}", if token.in_code { "`" } else { "" }, analysis.token_text(token));
    let sentence = |sentence: &Sentence| {
        let tokens: Vec<_> = analysis.tokens[sentence.tokens.clone()].iter().map(token).collect();
        format!("{}{}", if sentence.quoted { "> " } else { "" }, tokens.join(" "))
    };
    analysis.sentences.iter().map(sentence).collect::<Vec<_>>().join(" | ")
}

fn sentences(source: &str, markup: Markup) -> Vec<String> {
    let analysis = analyzed(source, markup);
    analysis.sentences.iter().map(|sentence| analysis.sentence_text(sentence).to_owned()).collect()
}

fn slice(source: &str, token: &Token) -> String {
    source.chars().take(token.end as usize).skip(token.start as usize).collect()
}

#[test]
fn a_page_loses_its_scripts_styles_and_every_tag() {
    let page = "<!DOCTYPE html>\n<html><head><meta charset=utf-8><title>Help</title><STYLE>a > b {}</STYLE>\
        <script>if (a <b) x('<p>')</script></head><main>Use <my-icon/>it, a <3 b</main><script>never closed";
    assert_eq!(sentences(page, Markup::Html), ["Help", "Use it, a <3 b"]);
    assert_eq!(sentences("<h1>Put <script> in List<Order></h1>", Markup::Html), ["Put <script> in List<Order>"]);
}

#[test]
fn lines_may_end_in_any_way() {
    for end in ["\n", "\r\n", "\r", "\r\r\n"] {
        assert_eq!(shown(&"one\ntwo\n\nthree".replace('\n', end), Markup::None), "one two | three", "{end:?}");
    }
}

#[test]
fn markdown_becomes_prose_and_snippets() {
    for (source, expected) in [
        ("# Crash\nin **big**\r\n`a < b` [docs](http://x.y) ![shot](a.png)now", "Crash | in big `a` `<` `b` docs now"),
        ("Put <pre> first.\n\nThanks", "Put <pre> first . | Thanks"),
        ("- [x] one\n- two  \nthree\n\n> said\n> so", "one | two | three | > said so"),
        ("a|b\n-|-\n``x`y``|List<Order> \\* &amp;", "a | b | `x`y` | List<Order> * &"),
        ("<!-- hint\n\nmore -->\n<details><summary>Log</summary>\n\nsee <code>it</code>\n</details>", "Log | see `it`"),
    ] {
        assert_eq!(shown(source, Markup::Markdown), expected);
    }
    let source = "é:\n\n> ```py title\n> a < b\n>   c\n> ```\n\n\td\n\nuse `é&amp;`&lt;";
    let analysis = analyzed(source, Markup::Markdown);
    let snippets = analysis.snippets.iter().map(|own| (analysis.snippet_language(own), analysis.snippet_code(own)));
    assert_eq!(Vec::from_iter(snippets), [(Some("py"), "a < b\n  c"), (None, "d")]);
    assert_eq!(Vec::from_iter(analysis.tokens[3..].iter().map(|token| slice(source, token))), ["é&amp", ";", "&lt;"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_markdown_gives_tokens_in_order_inside_the_source(
        source in "(é|a| |\t|\n|\r\n|\n\n|`|```|~~|> |- |1\\. |#|\\*|_|\\[|\\]|\\]\\(x\\)|: |!|\\||-|\\\\|&lt;|<pre>|</pre>|<code>|<!--|-->|<a>){0,25}",
    ) {
        let mut done = 0;
        for token in &analyzed(&source, Markup::Markdown).tokens {
            prop_assert!(done <= token.start && token.start < token.end && token.end as usize <= source.chars().count());
            done = token.end;
        }
    }
}

#[test]
fn code_stays_whole() {
    let names = "txScope.Complete() std::condition_variable math.h <span> a==b C# C++ .NET $_GET['id'] O(n^2) f(a,b) \
        (int)x --out-dir type=\"text\" &amp; 10,000 https://example.org/a,b?c=d_(e) @Bean :-) () I/O";
    assert_eq!(shown(names, Markup::None), names);
    for name in names.split(' ').filter(|name| *name != "(int)x") {
        assert_eq!(shown(&format!("Use {name}, then"), Markup::None), format!("Use {name} , then"));
    }
}

#[test]
fn punctuation_and_clitics_come_off() {
    for (text, tokens) in [
        ("I can't (or won't), it’s Go's", "I ca n't ( or wo n't ) , it ’s Go 's"),
        ("say \"hello\", 'foo()' or “naïve”", "say \" hello \" , ' foo() ' or “ naïve ”"),
        ("(see f(x)); [a b]", "( see f(x) ) ; [ a b ]"),
        ("1) use (Python 3)", "1) use ( Python 3 )"),
        ("red,green well...maybe so—no", "red , green well ... maybe so — no"),
        ("wait... what??", "wait .. . what ? ?"),
    ] {
        assert_eq!(shown(text, Markup::None), tokens);
    }
}

#[test]
fn sentences_end_at_marks_and_blank_lines() {
    for expected in [
        &["It fails.", "why?", "No idea!"][..],
        &["(It said \"no.\")", "Then it quit."],
        &["1. Compare Go vs. Rust, C, etc. and so on, etc.", "Done."],
        &["Well... maybe the ? operator (or not?) helps :)"],
        &["使う。", "終わり"],
    ] {
        assert_eq!(sentences(&expected.join(" "), Markup::None), expected);
    }
    assert_eq!(sentences("one\r\nline  here\r\n \r\ntwo", Markup::None), ["one line here", "two"]);
}

#[test]
fn a_generic_type_is_no_tag() {
    assert_eq!(shown("A List<Order> or Task<int>.Result.", Markup::Html), "A List<Order> or Task<int>.Result .");
}

#[test]
fn blocks_and_breaks_end_sentences_and_inline_tags_end_nothing() {
    let html = "<p>a<br>b</p><ul><li>c</li><li>d</li></ul><td>e</td><td>Java<b>Script</b></td>";
    assert_eq!(shown(html, Markup::Html), "a | b | c | d | e | JavaScript");
}

#[test]
fn references_are_decoded_once() {
    assert_eq!(
        sentences("I wrote &lt;span&gt; and &amp;amp; by hand.", Markup::Html),
        ["I wrote <span> and &amp; by hand."]
    );
    assert_eq!(shown("&eacute;&#x41;&semi;b ?a&copy=1 &notaname; R&D", Markup::Html), "éA;b ?a&copy=1 &notaname; R&D");
}

#[test]
fn markup_sets_flags_and_boundaries() {
    for (html, expected) in [
        ("Run <code>a. B? C<br>D</code>s. Go", "Run `a` `.` `B` `?` `C` `D` s . | Go"),
        ("(<CODE>f()</CODE>'s, <tt>x</tt>/y)", "( `f()` 's , `x` /y )"),
        ("<blockquote>a<blockquote>b</blockquote>c</blockquote>d", "> a | > b | > c | d"),
        ("<p><code>open</p><p>next", "`open` | next"),
        ("<a title=\"a > b\" href='x'>link</a><!-- no -->s<img alt=x>end", "links end"),
        ("a&nbsp;b\u{200b}c\u{e}d &#27; \u{ad}", "a b c d"),
        ("x < y, $$a<b$$ <p", "x < y , $$a<b$$ <p"),
    ] {
        assert_eq!(shown(html, Markup::Html), expected);
    }
}

#[test]
fn offsets_cover_the_markup_inside_a_token() {
    let source = "<p>é <code>&lt;int&gt;</code> Java<b>Script</b>.</p>";
    let slices: Vec<_> = analyzed(source, Markup::Html).tokens.iter().map(|token| slice(source, token)).collect();
    assert_eq!(slices, ["é", "&lt;int&gt;", "Java<b>Script", "."]);
}

#[test]
fn code_blocks_become_snippets() {
    let source = "a<pre class=\"lang-py prettyprint-override\"><code>  x &lt; 1\n</code></pre>b<PRE>\ny<br>z</PRE>\
        <!-- language: lang-js --><pre>j</pre><pre> </pre><pre class=lang-none>n</pre><pre><code class='language-c'>open";
    let analysis = analyzed(source, Markup::Html);
    let found: Vec<_> =
        analysis.snippets.iter().map(|s| (analysis.snippet_language(s), analysis.snippet_code(s))).collect();
    assert_eq!(found, [(Some("py"), "  x < 1"), (None, "y\nz"), (Some("js"), "j"), (None, "n"), (Some("c"), "open")]);
    assert_eq!(shown(source, Markup::Html), "a | b");
}

/// Quadratic time would take minutes on any of these.
#[test]
fn long_repetitions_lose_nothing() {
    let mut analyzer = Analyzer::default();
    for unit in [
        "a",
        ".",
        "a.",
        ". ",
        "?!",
        "(",
        ")",
        "a)",
        "\"",
        "'",
        ";",
        "a,",
        "&",
        "&a",
        "<",
        "<a ",
        "<a x=\"<a \" ",
        "<!--",
        "é",
    ] {
        let source = unit.repeat(300_000 / unit.len());
        let analysis = analyzer.analyze(&source, Markup::Html);
        let spelled: String = analysis.tokens.iter().map(|token| analysis.token_text(token)).collect();
        assert!(spelled == source.replace(' ', ""), "{unit}");
    }
    assert_eq!(shown(&("<blockquote><code>".repeat(50_000) + "deep"), Markup::Html), "> `deep`");
}

/// Text that is dense in what the rules look at.
fn tricky_text() -> impl Strategy<Value = String> {
    let parts = "a|Bc|1| | |\n|.|,|?|;|:|(|)|[|}|\"|'|’|n't|'s|é|日|。|—|🙂|\u{a0}|\u{1b}|e.g|<|>|&|&lt;|&#10;|&nvlt;|\
        <p>|</p>|<b>|<br>|<code>|</code>|<pre>|</pre>|<blockquote>|<!--|-->|<a x=";
    let part = prop::sample::select(parts.split('|').collect::<Vec<_>>());
    prop::collection::vec(part, 0..30).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn plain_tokens_slice_back_and_spell_the_text(source in tricky_text()) {
        let analysis = analyzed(&source, Markup::None);
        for token in &analysis.tokens {
            prop_assert_eq!(slice(&source, token), analysis.token_text(token));
        }
        let spelled: String = analysis.tokens.iter().map(|token| analysis.token_text(token)).collect();
        prop_assert_eq!(spelled, source.replace(|c: char| c.is_whitespace() || c.is_control(), ""));
    }

    #[test]
    fn html_sentences_partition_clean_tokens(source in tricky_text()) {
        let mut analyzer = Analyzer::default();
        analyzer.analyze("<blockquote><code>(left open<pre>x", Markup::Html);
        let analysis = analyzer.analyze(&source, Markup::Html);
        prop_assert_eq!(&analysis.tokens, &analyzed(&source, Markup::Html).tokens);
        prop_assert!(analysis.sentences.iter().flat_map(|sentence| sentence.tokens.clone()).eq(0..analysis.tokens.len()));
        prop_assert!(analysis.sentences.iter().all(|sentence| !analysis.sentence_text(sentence).contains('\n')));
        for token in &analysis.tokens {
            let (text, covered) = (analysis.token_text(token), slice(&source, token));
            prop_assert!(!text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c.is_control()));
            prop_assert!(covered == text || covered.contains(['<', '&']), "{covered:?} for {text:?}");
        }
    }
}
