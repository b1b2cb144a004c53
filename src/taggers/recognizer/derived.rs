//! Derives a substitute for SOLexicon from labelled sentences.

use std::collections::BTreeMap;

use crate::sources::lexicon::Lexicon;
use crate::taggers::LabelledPost;

/// Lists each distinct word of `posts`. A word is code if most of its occurrences lie in mentions of `code_types`.
pub fn derive_lexicon(posts: &[LabelledPost], code_types: &[String]) -> Lexicon {
    let mut votes: BTreeMap<&str, i64> = BTreeMap::new();
    for (word, tag) in posts.iter().flat_map(|post| post.words().zip(post.tags.iter().flatten())) {
        let is_code = tag.split_once('-').is_some_and(|(_, kind)| code_types.iter().any(|code| code == kind));
        *votes.entry(word.text).or_default() += if is_code { 1 } else { -1 };
    }
    votes.into_iter().map(|(word, votes)| (word.to_owned(), votes > 0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Word;

    #[test]
    fn a_word_is_code_by_a_strict_majority() {
        let words = "list list list f() Java go go".split(' ').map(|text| Word { text, in_code: false });
        let tags = "B-Class I-Class O B-Class B-Language B-Class O".split(' ').map(String::from);
        let post = LabelledPost { sentences: vec![words.collect()], tags: vec![tags.collect()], ..Default::default() };
        let expected = [("Java", false), ("f()", true), ("go", false), ("list", true)];
        assert_eq!(derive_lexicon(&[post], &["Class".into()]), expected.map(|(word, code)| (word.into(), code)).into());
    }
}
