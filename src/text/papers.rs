//! Splits tokens and sentences as the SoMeSci corpus of scholarly papers does.

use std::ops::Range;

use super::sentences::Block;
use super::{Analysis, Token};

const ADDRESS_STARTS: [&str; 4] = ["http://", "https://", "ftp://", "www."];
/// These are the only words that keep their last dot.
const DOTTED_WORDS: [&str; 5] = ["e.g.", "i.e.", "i.v.", "ver.", "v."];
/// A dot after one of these never ends a sentence.
const LEADING_ABBREVIATIONS: [&str; 20] = [
    "fig", "figs", "eq", "eqs", "eqn", "ref", "refs", "sect", "suppl", "vs", "cf", "ca", "approx", "st", "dr", "prof",
    "mr", "mrs", "pp", "vol",
];
/// These are words too, and abbreviations only before a number.
const NUMBERING_ABBREVIATIONS: [&str; 4] = ["no", "cat", "tab", "sec"];
/// A dot after one of these ends a sentence only before a capital.
const OTHER_ABBREVIATIONS: [&str; 8] = ["al", "etc", "inc", "corp", "co", "ltd", "sp", "spp"];
/// A parenthesis that is still open after this many tokens is taken for a typo.
const LONGEST_PARENTHESIS: usize = 30;
/// This is shorter than a line of a narrow column.
const LONGEST_HEADING: usize = 40;

/// Returns the offset after each heading that no blank line follows. A heading is a short line with no final mark,
/// between two sentences.
pub fn heading_ends(source: &str) -> impl Iterator<Item = usize> {
    let (mut end, mut is_between_sentences) = (0, true);
    source.split_inclusive('\n').filter_map(move |line| {
        end += line.len();
        let line = line.trim();
        let is_heading = is_between_sentences && looks_like_heading(line) && opens_sentence(&source[end..]);
        is_between_sentences = is_heading || line.is_empty() || line.ends_with(['.', '?', '!']);
        is_heading.then_some(end)
    })
}

fn opens_sentence(text: &str) -> bool {
    text.starts_with(|first: char| first.is_uppercase() || first.is_ascii_digit())
}

fn looks_like_heading(line: &str) -> bool {
    line.len() <= LONGEST_HEADING && opens_sentence(line) && line.ends_with(char::is_alphanumeric)
}

/// Marks the headings of a plain text. Its last sentence heads nothing.
pub fn mark_headings(analysis: &mut Analysis) {
    for index in 0..analysis.sentences.len().saturating_sub(1) {
        let text = analysis.sentence_text(&analysis.sentences[index]);
        if looks_like_heading(text) && text.contains(char::is_alphabetic) {
            analysis.sentences[index].block = Some(super::Block::Heading);
        }
    }
}

/// Emits the byte range of each token, in order. The only white space in `text` is the space.
pub fn split_tokens(text: &str, mut emit: impl FnMut(Range<usize>)) {
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let (rest, opens_word) = (&text[start..], !text[..start].ends_with(char::is_alphanumeric));
        let whole = || address(rest).or_else(|| citation(rest)).or_else(|| dotted_word(rest));
        let length = whole().or_else(|| word(rest, opens_word)).unwrap_or(first.len_utf8());
        if first != ' ' {
            emit(start..start + length);
        }
        start += length;
    }
}

fn starts_with(text: &str, start: &str) -> bool {
    text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start))
}

/// Returns the length of a leading URL or DOI.
fn address(text: &str) -> Option<usize> {
    let is_doi = text.starts_with("10.") && matches!(text.as_bytes().get(3..8), Some([b'0'..=b'9', _, _, _, b'/']));
    (is_doi || ADDRESS_STARTS.iter().any(|start| starts_with(text, start))).then(|| {
        let end = text.find(|letter: char| !letter.is_ascii_graphic() || "<>\"()[],;".contains(letter));
        text[..end.unwrap_or(text.len())].trim_end_matches(['.', ':', '?', '!', '\'']).len()
    })
}

/// Returns the length of a leading citation such as `[3,5-7]`.
fn citation(text: &str) -> Option<usize> {
    let inside = text.strip_prefix('[').filter(|inside| inside.starts_with(|first: char| first.is_ascii_digit()))?;
    let after = inside.trim_start_matches(|letter: char| letter.is_ascii_digit() || ",-–".contains(letter));
    Some(text.len() - after.strip_prefix(']')?.len())
}

fn dotted_word(text: &str) -> Option<usize> {
    let ends_word = |length: &usize| !text[*length..].starts_with(char::is_alphabetic);
    DOTTED_WORDS.iter().find(|word| starts_with(text, word)).map(|word| word.len()).filter(ends_word)
}

/// Returns the length of a leading word or number. A name is split from its version, as in `GPLv3` and `v2.0`, but `S1`
/// stays whole.
fn word(text: &str, opens_word: bool) -> Option<usize> {
    let (mut before, mut length) = (' ', 0);
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        let after = letters.peek().copied().unwrap_or(' ');
        let joins = match letter {
            '0'..='9' if before.is_alphabetic() && !after.is_alphabetic() => {
                length == before.len_utf8() && before != 'v'
            }
            '.' if after.is_ascii_digit() => before.is_ascii_digit() || length == 0 && opens_word,
            '.' | '&' => before.is_alphanumeric() && after.is_alphabetic(),
            ',' => before.is_ascii_digit() && after.is_ascii_digit(),
            '\u{300}'..='\u{36f}' => true,
            _ => letter.is_alphanumeric(),
        };
        if !joins {
            break;
        }
        (before, length) = (letter, length + letter.len_utf8());
    }
    (length > 0).then_some(length)
}

/// Emits each sentence as a range of `tokens`, which are one block's.
pub fn split_sentences(prose: &str, tokens: &[Token], mut emit: impl FnMut(Range<usize>)) {
    let block = Block { prose, tokens };
    let (mut start, mut at, mut parenthesis) = (0, 0, None);
    while at < tokens.len() {
        let mark = at;
        at += 1;
        match block.text(mark) {
            "(" => parenthesis = Some(mark),
            ")" => parenthesis = None,
            _ => {}
        }
        if !block.is_final_mark(mark) {
            continue;
        }
        // A superscript citation becomes a number after the dot.
        let cites = |text: &str| citation(text).is_some() || text.bytes().all(|byte| byte.is_ascii_digit());
        let trails = |at| block.is_final_mark(at) || block.is_closer(at) || cites(block.text(at));
        while at < tokens.len() && block.is_attached(at) && trails(at) {
            parenthesis = parenthesis.filter(|_| block.text(at) != ")");
            at += 1;
        }
        let is_enclosed = parenthesis.is_some_and(|open| mark - open < LONGEST_PARENTHESIS);
        if at < tokens.len() && mark > start && !is_enclosed && ends_sentence(&block, mark, at) {
            emit(start..at);
            start = at;
        }
    }
    if start < tokens.len() {
        emit(start..tokens.len());
    }
}

fn ends_sentence(block: &Block, mark: usize, next: usize) -> bool {
    let (word, following) = (block.text(mark - 1), block.text(next));
    let is_among =
        |list: &[&str]| !block.is_closer(next - 1) && list.iter().any(|listed| listed.eq_ignore_ascii_case(word));
    let after_mark = block.text(mark + 1);
    let is_numbered =
        after_mark.starts_with(|first: char| first.is_ascii_digit()) || ["#", "No", "no"].contains(&after_mark);
    if block.is_attached(next) || is_among(&LEADING_ABBREVIATIONS) || is_numbered && is_among(&NUMBERING_ABBREVIATIONS)
    {
        return false;
    }
    match is_among(&OTHER_ABBREVIATIONS) {
        true => following.starts_with(char::is_uppercase),
        // Names such as `mRNA` open sentences too, but `coli` after `E.` does not.
        false => !following.chars().all(char::is_lowercase) && !following.starts_with([',', ';', ':', ')']),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::text::{Analyzer, Markup, Style};

    fn split(text: &str) -> Vec<String> {
        let mut analyzer = Analyzer::new(Style::Papers);
        let analysis = analyzer.analyze(text, Markup::None);
        let sentences = analysis.sentences.iter().map(|sentence| &analysis.tokens[sentence.tokens.clone()]);
        sentences
            .map(|tokens| Vec::from_iter(tokens.iter().map(|token| analysis.token_text(token))).join(" "))
            .collect()
    }

    #[test]
    fn tokens_are_those_of_the_corpus() {
        for (text, tokens) in [
            ("written in C# and C++", "written in C # and C + +"),
            ("well-known (e.g., SPSS v22.0, GPLv3)", "well - known ( e.g. , SPSS v 22.0 , GPLv 3 )"),
            ("S1 and 3D, myo5bb, R&D, p<.05, 10,000", "S1 and 3D , myo5bb , R&D , p < .05 , 10,000"),
            (
                "at https://example.org/a-b/c1, or www.example.org.",
                "at https://example.org/a-b/c1 , or www.example.org .",
            ),
            ("as in[3,5-7] and [a] (doi:10.1000/x.1)", "as in [3,5-7] and [ a ] ( doi : 10.1000/x.1 )"),
            ("R ver.3.2.1, Fig.2, the user’s", "R ver. 3.2.1 , Fig . 2 , the user ’ s"),
        ] {
            assert_eq!(split(text), [tokens]);
        }
    }

    #[test]
    fn abbreviations_end_no_sentence() {
        for text in [
            "Lee et al. (2004) and Kim et al. 2011 did, as in Fig. 2 and Eq. (3).",
            "We grew E. coli with Stata (StataCorp Inc. College Station) vs. R.",
            "Dr. Lee of St. Louis used it, e.g. MATLAB.",
        ] {
            assert_eq!(split(text).len(), 1, "{text}");
        }
        let sentences =
            split("It is in R. The code is free.[4] mRNA was read by Lee et al. We ran it (twice.) Why? No.");
        assert_eq!(sentences.len(), 6, "{sentences:?}");
    }

    #[test]
    fn headings_stand_alone_and_wrapped_lines_do_not() {
        let text = "2 Methods\r\nImage analysis\r\nImages were analysed in the usual way with\nImageJ, and then with\nR. \
                    The answer was no. It held.12 See cat. no. 5.";
        let first = "Images were analysed in the usual way with ImageJ , and then with R .";
        assert_eq!(
            split(text),
            ["2 Methods", "Image analysis", first, "The answer was no .", "It held . 12", "See cat . no . 5 ."]
        );
    }

    #[test]
    fn long_runs_of_one_pattern_are_split_whole() {
        for pattern in [".", "[1,", "www.", "a.", "ab1", "(", "10.1000/"] {
            let text = pattern.repeat(100_000);
            assert_eq!(split(&text).concat().replace(' ', ""), text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn tokens_cover_the_text_at_their_offsets(text in "([aRvé7 .,()&#\\[\\]–\n\u{301}]|www\\.|e\\.g\\.|et al){0,40}") {
            let (mut analyzer, letters) = (Analyzer::new(Style::Papers), text.chars().collect::<Vec<_>>());
            let analysis = analyzer.analyze(&text, Markup::None);
            let mut joined = String::new();
            for token in analysis.sentences.iter().flat_map(|sentence| &analysis.tokens[sentence.tokens.clone()]) {
                let own = analysis.token_text(token);
                prop_assert_eq!(String::from_iter(&letters[token.start as usize..token.end as usize]), own);
                joined += own;
            }
            prop_assert_eq!(joined, text.split_whitespace().collect::<String>());
        }
    }
}
