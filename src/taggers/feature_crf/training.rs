//! Fits the feature CRF with CRFsuite's L-BFGS.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use crfsuite_compliant_rs::crf1d::encode::Crf1dEncoder;
use crfsuite_compliant_rs::crf1d::feature::FT_STATE;
use crfsuite_compliant_rs::quark::Quark;
use crfsuite_compliant_rs::train::lbfgs::train_lbfgs;
use crfsuite_compliant_rs::train::{LogFn, noop_logger};
use crfsuite_compliant_rs::types::{Attribute, Instance, Item};

use super::{FORMAT_VERSION, FeatureCrf, FeatureGroups, Gazetteer, Model};
use crate::job::Progress;
use crate::taggers::folds::folds;
use crate::taggers::labelled::label_indices;
use crate::taggers::{LabelledPost, gold_tags, label_set};

/// A training post's gazetteer leaves out its own tenth of the corpus. Otherwise it would list every training mention.
const GAZETTEER_FOLDS: usize = 10;

pub struct CrfTraining {
    pub groups: FeatureGroups,
    /// The weights of the L1 and L2 penalties.
    pub l1: f64,
    pub l2: f64,
    pub iterations: u16,
    pub min_probability: Option<f64>,
}

impl CrfTraining {
    pub fn fit(&self, posts: &[LabelledPost], tags: Gazetteer) -> Result<FeatureCrf> {
        let (labels, mut names) = (label_set(&gold_tags(posts)), Quark::new());
        let instances = self.instances(posts, &tags, &labels, &mut names);
        let mut encoder = Crf1dEncoder::new(&instances, labels.len(), names.num(), 0.0, false, true);
        let progress = Progress::new("feature_crf", "iterations", Some(self.iterations.into()));
        let mut advance = |_: &mut Crf1dEncoder, _: &[f64], _: &mut LogFn| progress.advance(1);
        // The numbers are CRFsuite's defaults for its memory, its tests of convergence and its line search.
        #[rustfmt::skip]
        let fitted = train_lbfgs(
            &mut encoder, &instances, self.l1, self.l2, self.iterations.into(),
            6, 1e-5, 10, 1e-5, "MoreThuente", 20, &mut noop_logger(), Some(&mut advance),
        );
        ensure!(fitted.iter().all(|weight| weight.is_finite()), "training diverged; raise l2");
        ensure!(fitted.iter().any(|weight| *weight != 0.0), "every weight is 0; lower l1");

        let (names, mut weights) = (names.into_strings(), BTreeMap::<String, Vec<_>>::new());
        let mut transitions = vec![0.0; (labels.len() + 1) * labels.len()];
        for (feature, weight) in encoder.features.iter().zip(fitted).filter(|(_, weight)| *weight != 0.0) {
            let (source, label) = (feature.src as usize, feature.dst as usize);
            match feature.ftype {
                FT_STATE => weights.entry(names[source].clone()).or_default().push((label, weight as f32)),
                _ => transitions[source * labels.len() + label] = weight as f32,
            }
        }
        let mentions = if self.groups.gazetteers { Gazetteer::of_mentions(posts.iter()) } else { Gazetteer::default() };
        let model = Model { format_version: FORMAT_VERSION, groups: self.groups, tags, mentions, weights, transitions };
        Ok(FeatureCrf { model, labels, min_probability: self.min_probability })
    }

    fn instances(
        &self,
        posts: &[LabelledPost],
        tags: &Gazetteer,
        labels: &[String],
        names: &mut Quark,
    ) -> Vec<Instance> {
        let mut item = |own: Vec<String>| Item {
            contents: own.iter().map(|name| Attribute { aid: names.get(name), value: 1.0 }).collect(),
        };
        let mut instances = Vec::new();
        for fold in folds(posts.len(), GAZETTEER_FOLDS) {
            let mentions = Gazetteer::of_mentions(posts[..fold.start].iter().chain(&posts[fold.end..]));
            for (words, gold) in posts[fold].iter().flat_map(|post| post.sentences.iter().zip(&post.tags)) {
                instances.push(Instance {
                    items: self.groups.word_features(words, tags, &mentions).into_iter().map(&mut item).collect(),
                    labels: label_indices(gold, labels).into_iter().map(u32::cast_signed).collect(),
                    ..Instance::default()
                });
            }
        }
        instances
    }
}
