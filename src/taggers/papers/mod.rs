//! The tagger of whole articles finds software, its kinds and its [attributes](crate::sources::labelled::Attribute).
//!
//! A filter picks the sentences that the token classifier reads. The classifier then also reads those that repeat a name
//! that it found, and the mentions of one name share their software kind.

mod article;
mod filter;
mod packages;
pub mod training;

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use self::article::{ArticleDecoder, Scores};
use self::filter::{Features, Filter};
pub use self::packages::Packages;
use super::folder::{TaggerKind, TaggerMetadata};
pub use super::parts::PapersParts;
use super::{Prediction, Tagger, TokenClassifier};
use crate::nn::Runtime;
use crate::text::{Post, Style, Word};

pub struct PapersTagger {
    classifier: TokenClassifier,
    filter: Filter,
    packages: Packages,
    parts: PapersParts,
    decoder: ArticleDecoder,
}

impl PapersTagger {
    pub fn new(classifier: TokenClassifier, filter: Filter, packages: Packages, parts: PapersParts) -> Self {
        PapersTagger {
            decoder: ArticleDecoder::new(&classifier.labels, classifier.config),
            classifier,
            filter,
            packages,
            parts,
        }
    }

    pub(super) fn open(folder: &Path, metadata: &TaggerMetadata, parts: PapersParts, runtime: Runtime) -> Result<Self> {
        Ok(PapersTagger::new(
            TokenClassifier::load_to_tag(folder, metadata, runtime)?,
            Filter::load(folder)?,
            Packages::load(folder)?,
            parts,
        ))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        self.filter.save(folder)?;
        self.packages.save(folder)?;
        self.classifier.save_as(TaggerKind::Papers { parts: self.parts }, &[filter::FILE, packages::FILE], folder)
    }

    /// Has the classifier read each unread sentence that `is_wanted`, which is also given the index of its article.
    fn read(
        &self,
        posts: &[Post],
        scores: &mut [Scores],
        is_wanted: impl Fn(usize, &[Word]) -> bool + Sync,
    ) -> Result<()> {
        let of_article = |(at, (post, scores)): (usize, (&Post<'_>, &Scores))| {
            let wanted = (0..post.len()).filter(|own| scores[*own].is_none() && is_wanted(at, &post[*own]));
            Vec::from_iter(wanted.map(|sentence| (at, sentence)))
        };
        let places: Vec<_> = posts.par_iter().zip(&*scores).enumerate().flat_map_iter(of_article).collect();
        let sentences = Vec::from_iter(places.iter().map(|(post, sentence)| vec![posts[*post][*sentence].clone()]));
        let all = self.classifier.word_scores(&sentences, &vec![Vec::new(); sentences.len()])?;
        let mut rest = &all[..];
        for (post, sentence) in places {
            let own = rest.split_off(..posts[post][sentence].len() * self.labels().len()).expect("each word has a row");
            scores[post][sentence] = Some(own.to_vec());
        }
        Ok(())
    }
}

impl Tagger for PapersTagger {
    fn labels(&self) -> &[String] {
        &self.classifier.labels
    }

    fn style(&self) -> Style {
        Style::Papers
    }

    fn tag(&self, posts: &[Post]) -> Result<Vec<Vec<Prediction>>> {
        let mut scores: Vec<Scores> = posts.iter().map(|post| vec![None; post.len()]).collect();
        let passes =
            |words: &[Word]| self.parts.threshold.is_none_or(|least| self.filter.score(&Features::of(words)) >= least);
        self.read(posts, &mut scores, |_, words| passes(words))?;
        let names: Vec<_> =
            posts.par_iter().zip(&scores).map(|(post, own)| self.decoder.sure_names(post, own)).collect();
        self.read(posts, &mut scores, |post, words| names[post].occur_in(words))?;
        Ok(posts.par_iter().zip(&scores).map(|(post, own)| self.decoder.decode(post, own, &self.packages)).collect())
    }
}
