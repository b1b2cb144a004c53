//! Joins the versions, developers and URLs that a tagger of papers found to the software that they describe.

use super::Mention;
use crate::sources::labelled::Attribute;
use crate::text::Analysis;

/// The dot after one of these belongs to a developer's name.
const COMPANY_ABBREVIATIONS: [&str; 5] = ["inc", "corp", "co", "ltd", "llc"];
/// An attribute belongs to one of this many mentions before it.
const FURTHEST_OWNER: usize = 8;

/// Returns the mentions of software among `tagged`, each with the first attribute of each kind that is its own.
pub fn join<'a>(analysis: &'a Analysis, tagged: Vec<Mention<'a>>) -> Vec<Mention<'a>> {
    let (attributes, mut software): (Vec<_>, Vec<_>) =
        tagged.into_iter().partition(|mention| Attribute::of_type(mention.kind).is_some());
    for (mention, attribute) in attributes.iter().filter_map(|own| Some((own, Attribute::of_type(own.kind)?))) {
        let first = software.partition_point(|own| own.sentence < mention.sentence);
        let end = software.partition_point(|own| own.sentence <= mention.sentence);
        let in_sentence = &mut software[first..end];
        let Some(owner) = owner(&analysis.prose, in_sentence, mention, attribute) else { continue };
        let owner = &mut in_sentence[owner];
        match attribute {
            Attribute::Version => owner.version = owner.version.take().or(Some(mention.text.into())),
            Attribute::Developer => {
                owner.developer = owner.developer.or(Some(with_final_mark(&analysis.prose, mention)))
            }
            Attribute::Url => owner.url = owner.url.or(Some(mention.text)),
        }
    }
    software
}

/// Returns the index of the mention among a sentence's `software` that `mention`, an attribute, describes.
fn owner(prose: &str, software: &[Mention], mention: &Mention, attribute: Attribute) -> Option<usize> {
    let next = software.partition_point(|own| own.bytes.start < mention.bytes.start);
    if software.get(next).is_some_and(|own| leads_to_name(&prose[mention.bytes.end..own.bytes.start], attribute)) {
        return Some(next);
    }
    let Some(last) = next.checked_sub(1) else { return (!software.is_empty()).then_some(0) };
    let gap = prose[software[last].bytes.end..mention.bytes.start].trim();
    let mut earlier = (0..next).rev().take(FURTHEST_OWNER);
    match attribute {
        // In "X is available on GitHub at URL", the address is X's.
        Attribute::Url => {
            let is_host = ["github", "gitlab", "bitbucket", "cran", "bioconductor", "sourceforge", "pypi"]
                .contains(&software[last].text.to_lowercase().as_str());
            let deposited =
                earlier.find(|at| software[*at].kind.ends_with("_Deposition") && software[*at].url.is_none());
            Some(deposited.filter(|_| is_host || gap != "(").unwrap_or(last))
        }
        // In "SPSS for Windows, version 15.0 (SPSS Inc.)", neither is the system's.
        _ => {
            let is_system = |at: &usize| software[*at].kind.starts_with("OperatingSystem");
            let Some(program) = earlier.find(|at| !is_system(at)).filter(|program| *program != last) else {
                return Some(last);
            };
            let belongs_to_system = match attribute {
                Attribute::Version => {
                    software[program].version.is_some() || gap.is_empty() && !mention.text.contains('.')
                }
                _ => software[program].developer.is_some(),
            };
            Some(if belongs_to_system { last } else { program })
        }
    }
}

/// Returns whether `gap` ties an attribute to the name after it, as in "version 2 of X" and "Microsoft Excel".
fn leads_to_name(gap: &str, attribute: Attribute) -> bool {
    let gap = gap.trim_matches([' ', '®', '™']);
    match attribute {
        Attribute::Developer => ["", "'s", "’s", "Office"].contains(&gap),
        Attribute::Version | Attribute::Url => ["of", "of the"].contains(&gap),
    }
}

/// Returns a developer's name with the mark that ends it: the dot of "IBM Corp.", on which the corpora disagree, or
/// the parenthesis that it has opened.
fn with_final_mark<'a>(prose: &'a str, developer: &Mention) -> &'a str {
    let last_word = developer.text.rsplit([' ', ',']).next().unwrap_or_default().to_lowercase();
    let after = &prose[developer.bytes.end..];
    let has_dot = COMPANY_ABBREVIATIONS.contains(&last_word.as_str()) && after.starts_with('.');
    let closes = developer.text.rfind('(') > developer.text.rfind(')') && after.starts_with(')');
    &prose[developer.bytes.start..developer.bytes.end + usize::from(has_dot || closes)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::labelled::unmarked;
    use crate::text::{Analyzer, Markup, Style};

    /// Returns each mention of a marked ASCII sentence as its text and its attributes.
    fn joined(marked: &str) -> Vec<String> {
        let ((text, spans), mut analyzer) = (unmarked(marked), Analyzer::new(Style::Papers));
        let analysis = analyzer.analyze(&text, Markup::None);
        let tagged = spans.iter().map(|span| Mention::in_prose(analysis, 0, span.start..span.end, &span.kind, 1.0));
        let parts = |own: Mention| {
            Vec::from_iter([Some(own.text), own.version.as_deref(), own.developer, own.url].into_iter().flatten())
                .join("|")
        };
        join(analysis, tagged.collect()).into_iter().map(parts).collect()
    }

    #[test]
    fn attributes_go_to_the_name_before_them_unless_the_words_say_otherwise() {
        let cases: [(&str, &[&str]); 6] = [
            (
                "[A](X_Usage) [1](Version) ([Acme Inc](Developer)., NY) and [B](X_Usage) v[2](Version)",
                &["A|1|Acme Inc.", "B|2"],
            ),
            ("[A](X_Usage) and version [2](Version) of [Acme](Developer)", &["A|2|Acme"]),
            (
                "[A](X_Usage), version [2](Version) of [B](X_Usage) and [Acme](Developer) [C](X_Usage)",
                &["A", "B|2", "C|Acme"],
            ),
            (
                "[A](X_Usage) for [Win](OperatingSystem_Usage) [15.0](Version) ([Acme](Developer))",
                &["A|15.0|Acme", "Win"],
            ),
            ("[A](X_Usage) on [Win](OperatingSystem_Usage) [7](Version)", &["A", "Win|7"]),
            ("[A](X_Deposition) is on [GitHub](X_Usage) ([www.example.org](URL))", &["A|www.example.org", "GitHub"]),
        ];
        for (marked, expected) in cases {
            assert_eq!(joined(marked), expected, "{marked}");
        }
        assert_eq!(joined("[A](X_Usage) by [Acme Labs (AL](Developer))"), ["A|Acme Labs (AL)"]);
        assert!(joined("version [2](Version) was used").is_empty());
    }
}
