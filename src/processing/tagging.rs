//! Gathers documents for a tagger, and turns its predictions into labels and entities.

use anyhow::{Result, ensure};

use crate::score::{Rule, spans};
use crate::tables::{EntityRow, EntityRows, SentenceRows};
use crate::taggers::{Prediction, Tagger};
use crate::text::{Analysis, Post, Sentence, Style};

/// A batch is large enough to keep many cores busy, and small enough for the progress bar to move.
const BATCH_WORDS: usize = 32_768;

/// Gathers documents, so that the tagger gets them in batches.
pub struct TaggingQueue<'a> {
    tagger: &'a dyn Tagger,
    queued: Vec<QueuedDocument<'a>>,
    /// The fields of the document that the next [`Self::end_document`] ends.
    fields: Vec<(&'a str, Analysis)>,
    words: usize,
    pub entities: EntityRows,
}

struct QueuedDocument<'a> {
    doc_id: &'a str,
    fields: Vec<(&'a str, Analysis)>,
}

impl QueuedDocument<'_> {
    /// Returns each sentence with its field's name and analysis.
    fn sentences(&self) -> impl Iterator<Item = (&str, &Analysis, &Sentence)> {
        self.fields
            .iter()
            .flat_map(|(field, analysis)| analysis.sentences.iter().map(move |sentence| (*field, analysis, sentence)))
    }

    fn post(&self) -> Post<'_> {
        self.fields.iter().flat_map(|(_, analysis)| analysis.post()).collect()
    }
}

impl<'a> TaggingQueue<'a> {
    pub fn new(tagger: &'a dyn Tagger) -> Self {
        let entities = EntityRows::new(tagger.style() == Style::Papers);
        TaggingQueue { tagger, queued: Vec::new(), fields: Vec::new(), words: 0, entities }
    }

    pub fn add_field(&mut self, name: &'a str, analysis: &Analysis) {
        if !analysis.tokens.is_empty() {
            self.words += analysis.tokens.len();
            self.fields.push((name, analysis.clone()));
        }
    }

    pub fn end_document(&mut self, doc_id: &'a str) {
        if !self.fields.is_empty() {
            self.queued.push(QueuedDocument { doc_id, fields: std::mem::take(&mut self.fields) });
        }
    }

    pub fn is_full(&self) -> bool {
        self.words >= BATCH_WORDS
    }

    /// Tags the queued documents, whose tokens are the unlabelled ones of `rows`. Returns the number of entities.
    pub fn label(&mut self, rows: &mut SentenceRows) -> Result<usize> {
        let (queued, words) = (std::mem::take(&mut self.queued), std::mem::take(&mut self.words));
        if queued.is_empty() {
            return Ok(0);
        }
        let predictions = self.tagger.tag(&queued.iter().map(QueuedDocument::post).collect::<Vec<_>>())?.concat();
        ensure!(predictions.len() == words, "the tagger gave {} labels for {words} words", predictions.len());
        let (names, mut rest, mut found) = (self.tagger.labels(), &predictions[..], 0);
        for document in &queued {
            for (sentence, (field, analysis, words)) in document.sentences().enumerate() {
                let own = rest.split_off(..words.tokens.len()).expect("there is a prediction for each word");
                own.iter().for_each(|prediction| rows.push_label(&names[prediction.label]));
                for Mention { kind, text, start, end, score } in mentions(analysis, words, own, names) {
                    let doc_id = document.doc_id;
                    self.entities.push(EntityRow { doc_id, field, sentence, kind, text, start, end, score });
                    found += 1;
                }
            }
        }
        Ok(found)
    }
}

/// An entity in one sentence. Its offsets count the source's code points.
pub struct Mention<'a> {
    pub kind: &'a str,
    pub text: &'a str,
    pub start: u32,
    pub end: u32,
    pub score: f32,
}

/// Returns the mentions that `predictions`, one for each word of `sentence`, spell out with a tagger's `labels`.
pub fn mentions<'a>(
    analysis: &'a Analysis,
    sentence: &Sentence,
    predictions: &[Prediction],
    labels: &'a [String],
) -> Vec<Mention<'a>> {
    let tokens = &analysis.tokens[sentence.tokens.clone()];
    let tags: Vec<&str> = predictions.iter().map(|prediction| labels[prediction.label].as_str()).collect();
    let found = spans(&tags, Rule::Conlleval).into_iter().map(|span| {
        let (first, last) = (&tokens[span.start], &tokens[span.end - 1]);
        Mention {
            kind: &tags[span.start]["B-".len()..],
            text: &analysis.prose[first.bytes.start as usize..last.bytes.end as usize],
            start: first.start,
            end: last.end,
            score: mean_probability(&predictions[span.start..span.end]),
        }
    });
    found.collect()
}

fn mean_probability(predictions: &[Prediction]) -> f32 {
    predictions.iter().map(|prediction| prediction.probability).sum::<f32>() / predictions.len() as f32
}
