//! Gathers documents for a tagger, and turns its predictions into labels and entities.

use anyhow::{Result, ensure};

use crate::score::{Rule, spans};
use crate::tables::{EntityRow, EntityRows, SentenceRows};
use crate::taggers::{Prediction, Tagger};
use crate::text::{Analysis, Post, Style, Token};

/// Enough to keep many cores busy, and few enough for the progress bar to move.
const WORDS_AT_ONCE: usize = 32_768;

pub struct Labeller<'a> {
    tagger: &'a dyn Tagger,
    waiting: Vec<Waiting<'a>>,
    /// Of the document that the next [`Self::end_document`] ends.
    fields: Vec<(&'a str, Analysis)>,
    words: usize,
    pub entities: EntityRows,
}

struct Waiting<'a> {
    doc_id: &'a str,
    fields: Vec<(&'a str, Analysis)>,
}

impl Waiting<'_> {
    /// Each sentence's field, the analysis of that, and its tokens.
    fn sentences(&self) -> impl Iterator<Item = (&str, &Analysis, &[Token])> {
        self.fields.iter().flat_map(|(field, analysis)| {
            analysis.sentences.iter().map(move |sentence| (*field, analysis, &analysis.tokens[sentence.tokens.clone()]))
        })
    }

    fn post(&self) -> Post<'_> {
        let analyses = self.fields.iter().map(|(_, analysis)| analysis);
        analyses.flat_map(|analysis| analysis.sentences.iter().map(|own| analysis.words(own).collect())).collect()
    }
}

impl<'a> Labeller<'a> {
    pub fn new(tagger: &'a dyn Tagger) -> Self {
        let entities = EntityRows::new(tagger.style() == Style::Papers);
        Labeller { tagger, waiting: Vec::new(), fields: Vec::new(), words: 0, entities }
    }

    pub fn add_field(&mut self, name: &'a str, analysis: &Analysis) {
        if !analysis.tokens.is_empty() {
            self.words += analysis.tokens.len();
            self.fields.push((name, analysis.clone()));
        }
    }

    pub fn end_document(&mut self, doc_id: &'a str) {
        if !self.fields.is_empty() {
            self.waiting.push(Waiting { doc_id, fields: std::mem::take(&mut self.fields) });
        }
    }

    pub fn is_full(&self) -> bool {
        self.words >= WORDS_AT_ONCE
    }

    /// Tags the waiting documents, whose tokens are the unlabelled ones of `rows`. Gives the number of entities.
    pub fn label(&mut self, rows: &mut SentenceRows) -> Result<usize> {
        let (waiting, words) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.words));
        if waiting.is_empty() {
            return Ok(0);
        }
        let predictions = self.tagger.tag(&waiting.iter().map(Waiting::post).collect::<Vec<_>>())?.concat();
        ensure!(predictions.len() == words, "the tagger gave {} labels for {words} words", predictions.len());
        let (names, mut rest, mut found) = (self.tagger.labels(), &predictions[..], 0);
        for document in &waiting {
            for (sentence, (field, analysis, tokens)) in document.sentences().enumerate() {
                let own = rest.split_off(..tokens.len()).expect("there is a prediction for each word");
                let labels: Vec<&str> = own.iter().map(|prediction| names[prediction.label].as_str()).collect();
                labels.iter().for_each(|label| rows.push_label(label));
                for span in spans(&labels, Rule::Conlleval) {
                    let (first, last) = (&tokens[span.start], &tokens[span.end - 1]);
                    self.entities.push(EntityRow {
                        doc_id: document.doc_id,
                        field,
                        sentence,
                        kind: span.kind,
                        text: &analysis.prose[first.bytes.start as usize..last.bytes.end as usize],
                        start: first.start,
                        end: last.end,
                        score: mean_probability(&own[span.start..span.end]),
                    });
                    found += 1;
                }
            }
        }
        Ok(found)
    }
}

fn mean_probability(predictions: &[Prediction]) -> f32 {
    predictions.iter().map(|prediction| prediction.probability).sum::<f32>() / predictions.len() as f32
}
