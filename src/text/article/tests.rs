use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::text::layout_tests::{blocks, slice};
use crate::text::{Analyzer, Markup, Style};

/// Returns each sentence after its section.
fn read(xml: &str, markup: Markup) -> Vec<String> {
    let mut analyzer = Analyzer::new(Style::Papers);
    let analysis = analyzer.analyze(xml, markup);
    let sections = analysis.sentences.iter().map(|sentence| analysis.section(sentence).unwrap_or("-"));
    sections.zip(blocks(analysis)).map(|(section, text)| format!("{section}: {text}")).collect()
}

#[test]
fn jats_gives_its_prose_by_section() {
    let expected = [
        "Title: <heading> Counting cells",
        "Abstract > Methods: <heading> Methods",
        "Abstract > Methods: We count.",
        "Data Availability: <heading> Data Availability",
        "Data Availability: See example.org/cells.",
        "Methods: <heading> 2. Methods",
        "Methods > Images: <heading> Images",
        "Methods > Images: Café cells were counted in ImageJ and Fiji [3], with at 5 µm.",
        "Methods > Images: Tools.",
        "Methods > Images: <0.0.0> Tool",
        "Methods > Images: <0.0.1> Version",
        "Methods > Images: <0.1.0> BWA",
        "Methods > Images: <0.1.1> 0.7",
        "Methods: <list_item> Then R ran.",
        "Acknowledgements: Thanks to GIMP.",
        "Footnotes: A note.",
    ];
    let xml = include_str!("../../../tests/cases/articles/cells.nxml");
    assert_eq!(read(xml, Markup::Jats), expected);
    let mut analyzer = Analyzer::default();
    let analysis = analyzer.analyze(xml, Markup::Jats);
    assert_eq!(Vec::from_iter(analysis.snippets.iter().map(|own| analysis.snippet_code(own))), ["x <- 1"]);
}

#[test]
fn grobids_flat_sections_are_nested_by_their_numbers_and_titles() {
    let expected = [
        "Title: <heading> Tracking birds",
        "Abstract: We track.",
        "Methods: <heading> Methods",
        "Methods > Models: <heading> Models",
        "Methods > Models: We used Stan and JAGS [4,5].",
        "Methods > Models: It went on.",
        "Methods > Models > Priors: <heading> Priors",
        "Findings: <heading> Findings",
        "Figures and tables: Table 1",
        "Figures and tables: Runs.",
        "Figures and tables: <0.0.0> Stan",
        "Footnotes: At example.org",
        "Code availability: <heading> Code availability",
        "Code availability: On request.",
    ];
    assert_eq!(read(include_str!("../../../tests/cases/articles/birds.tei.xml"), Markup::Tei), expected);
}

#[test]
fn grobids_sections_without_numbers_go_under_the_usual_titles() {
    let heads =
        ["Materials and methods", "Subjects", "Results"].map(|title| format!("<div><head>{title}</head></div>"));
    let found = read(&format!("<body>{}</body>", heads.concat()), Markup::Tei);
    assert_eq!(found[1..], ["Materials and methods > Subjects: <heading> Subjects", "Results: <heading> Results"]);
}

#[test]
fn no_citation_sticks_to_a_name_or_passes_for_a_version() {
    for (xml, prose) in [
        ("ImageJ{12}.", "ImageJ."),
        ("ImageJ {1}&#x2013;{3},{5} ran", "ImageJ ran"),
        ("SPSS 22.0<sup>{1},{2}</sup>and R<sup>14</sup>", "SPSS 22.0 and R"),
        ("BWA{1}<sup>,</sup>{2}, too", "BWA, too"),
        ("Stata ({7}, {8}) ran", "Stata ran"),
        ("Stata {(7)} ran", "Stata ran"),
        ("Fiji[{1}, {2}] and Icy{[3]}", "Fiji [1, 2] and Icy [3]"),
        ("Prism{Lee, 2004} by Kim ({2011})", "Prism Lee, 2004 by Kim (2011)"),
        ("SAS<sup>®</sup> gave R<sup>2</sup> and 10<sup>-5</sup> for <sup>32</sup>P", "SAS gave R2 and 10-5 for 32P"),
        ("SPSS 22.0{<sup>1</sup>}<sup>&#x2013;</sup>{<sup>3</sup>} ran", "SPSS 22.0 ran"),
        ("Fiji<sup>[</sup>{<sup>1</sup>}<sup>]</sup> and Icy[<sup>2</sup>]", "Fiji [1] and Icy[2]"),
        ("Fiji [{1}]–[{3}] and Icy&#x5b;<italic>{4}</italic>]", "Fiji [1]–[3] and Icy [4]"),
        ("Fiji (<italic>{1}</italic>, <italic>{2}</italic>–<italic>{4}</italic>) ran", "Fiji ran"),
        ("BWA 0.7 (ref. <sup>{1}</sup>), Icy (v2; {2}) and R (refs. {3} and {4}).", "BWA 0.7, Icy (v2) and R."),
        ("on [0, 1) in Fiji {1}, [as in Icy{2}]", "on [0, 1) in Fiji, [as in Icy]"),
        ("Fiji<xref rid='B12'>12</xref> in Table <xref rid='T1'>1</xref>", "Fiji in Table 1"),
        ("Fiji{1}&#x2013;based and ATP{2}, <sup>32</sup>P", "Fiji–based and ATP, 32P"),
        ("Fiji [{23}{}–{25}]", "Fiji [23–25]"),
        ("see Table <xref ref-type='table'>2</xref>", "see Table 2"),
    ] {
        let xml = format!("<p>{}</p>", xml.replace('{', "<xref ref-type='bibr'>").replace('}', "</xref>"));
        assert_eq!(read(&xml, Markup::Jats), [format!("-: {prose}")]);
    }
}

#[test]
fn a_link_with_no_text_or_a_torn_one_gives_its_address() {
    let xml = "<p>é (<ext-link xlink:href='http://a.org?b&amp;c'/>) or <uri xlink:href='b.org'>this</uri><uri href='c.org'/>too</p>";
    assert_eq!(read(xml, Markup::Jats), ["-: é (http://a.org?b&c) or this c.org too"]);
    let xml =
        "<p>é <ref type='url' target='http://a.org'>http://a. org</ref> Py<lb break='no'/>thon<ptr target='#a'/></p>";
    assert_eq!(read(xml, Markup::Tei), ["-: é http://a.org Python"]);
    let token = Analyzer::default().analyze(xml, Markup::Tei).tokens[1].clone();
    assert_eq!(slice(xml, token.start..token.end), "http://a.org");
}

#[test]
fn short_code_that_opens_a_sentence_or_fills_a_cell_is_prose() {
    let xml = "<p><code>BWA</code> ran.</p><p><code>make</code></p><table><tr><td><code>Icy</code></td></tr></table>";
    assert_eq!(read(xml, Markup::Jats), ["-: BWA ran.", "-: <0.0.0> Icy"]);
}

#[test]
fn declared_entities_stay_text() {
    let xml =
        "<!DOCTYPE article [<!ENTITY a 'ha'><!ENTITY b '&a;&a;'>]><article><p>&b; &alpha;<![CDATA[<i>]]></p></article>";
    assert_eq!(read(xml, Markup::Jats), ["-: &b; α<i>"]);
}

#[test]
fn deep_nesting_takes_linear_time() {
    for unit in ["<sec><title>a</title>", "<sec><title>a", "<sup>a", "<xref ref-type='bibr'>ab", "<p>a <code>"] {
        assert!(
            Analyzer::default().analyze(&unit.repeat(5_000), Markup::Jats).sections.iter().all(|name| name.len() < 600)
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_text_gives_tokens_in_order_at_their_letters(
        xml in "(\u{feff}|é|x|1| |\n|\\(|\\)|\\[|,|&lt;|&|<|<p>|</p>|<sec>|<title>|<sup>|<code>|<td>|<front>|\
            <br/>|<xref ref-type='bibr'>|</xref>|<uri href='x'/>|ref\\.|<body><div>|<head>){0,25}",
        is_tei: bool,
    ) {
        let (mut analyzer, mut done) = (Analyzer::default(), 0);
        let analysis = analyzer.analyze(&xml, if is_tei { Markup::Tei } else { Markup::Jats });
        for token in &analysis.tokens {
            let (text, covered) = (analysis.token_text(token), slice(&xml, token.start..token.end));
            let is_at_its_letters = covered == text || covered.contains(['<', '>', '&', '\u{feff}']);
            prop_assert!(done <= token.start && is_at_its_letters, "{covered:?} for {text:?}");
            done = token.end;
        }
    }
}
