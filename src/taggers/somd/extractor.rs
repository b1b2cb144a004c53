//! The second stage finds where a sentence's mentions lie, whatever their types.

use anyhow::Result;

use crate::taggers::decode::Decoder;
use crate::taggers::{Ensemble, Prediction, Tagger};
use crate::text::Post;

/// A mention's words in one sentence, and the extractor's score for each of its own types.
pub struct ExtractedMention {
    pub words: std::ops::Range<usize>,
    pub type_scores: Vec<f32>,
}

/// Returns each sentence's `O`, `B` and `I` predictions and its mentions. A typed extractor's types are summed out.
/// `untyped_labels` names those three labels.
pub fn extract(
    extractor: &Ensemble,
    untyped_labels: &[String],
    posts: &[Post],
) -> Result<Vec<(Vec<Prediction>, Vec<ExtractedMention>)>> {
    let (scores, width) = (extractor.word_scores(posts)?, extractor.labels().len());
    let transitions = extractor.transitions()?;
    let decoder = Decoder::new(untyped_labels, transitions.as_deref(), extractor.first().config.min_probability);
    let mut rows = scores.chunks_exact(width);
    let in_sentence = |words: usize| {
        let rows: Vec<&[f32]> = rows.by_ref().take(words).collect();
        let predictions = decoder.decode(&Vec::from_iter(rows.iter().copied().flat_map(without_types)));
        let mut mentions = Vec::<ExtractedMention>::new();
        for (at, (row, word)) in rows.into_iter().zip(&predictions).enumerate().filter(|(_, (_, word))| word.label > 0)
        {
            if word.label == 1 {
                mentions.push(ExtractedMention { words: at..at, type_scores: vec![0.0; width / 2] });
            }
            let mention = mentions.last_mut().expect("no I opens a mention");
            mention.words.end += 1;
            for (mean, score) in mention.type_scores.iter_mut().zip(row[word.label..].iter().step_by(2)) {
                *mean += (score - *mean) / mention.words.len() as f32;
            }
        }
        (predictions, mentions)
    };
    Ok(posts.iter().flatten().map(Vec::len).map(in_sentence).collect())
}

/// Returns the scores of `O`, of any `B` and of any `I`.
fn without_types(row: &[f32]) -> [f32; 3] {
    let any = |first: usize| {
        let scores = row[first..].iter().step_by(2);
        let most = scores.clone().copied().fold(f32::MIN, f32::max);
        most + scores.map(|score| (score - most).exp()).sum::<f32>().ln()
    };
    [row[0], any(1), any(2)]
}

#[cfg(test)]
mod tests {
    #[test]
    fn doubt_about_the_type_is_no_doubt_about_the_mention() {
        let shares = super::without_types(&[0.4, 0.3, 0.01, 0.27, 0.02].map(f32::ln)).map(f32::exp);
        assert!(shares.iter().zip([0.4, 0.57, 0.03]).all(|(found, wanted)| (found - wanted).abs() < 1e-6));
    }
}
