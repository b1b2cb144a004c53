//! The report has the SOMD task's score, its confidence interval, and each stage's own score.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::score::{Report, Rule, Scores, score, weighted_f1_interval};
use crate::sources::labelled::LabelledCorpus;
use crate::taggers::tagger::StageScore;
use crate::taggers::{LabelledPost, Tagger};

#[derive(Serialize)]
pub struct SomdReport {
    #[serde(flatten)]
    pub report: Report,
    pub weighted_f1_interval: [f64; 2],
    pub stages_given_gold_input: Vec<StageScore>,
}

impl SomdReport {
    pub fn new(
        gold: &LabelledCorpus,
        predicted: &[Vec<String>],
        rule: Rule,
        tagger: Option<&dyn Tagger>,
    ) -> Result<Self> {
        let (report, posts) = (score(gold.tags(), predicted, rule)?, LabelledPost::all(gold));
        let lengths = posts.iter().map(|post| post.tags.len());
        Ok(SomdReport {
            report,
            weighted_f1_interval: weighted_f1_interval(gold.tags(), predicted, lengths, rule)?,
            stages_given_gold_input: tagger.map_or(Ok(Vec::new()), |tagger| tagger.stage_scores(&posts))?,
        })
    }

    pub fn headline(&self) -> String {
        let [low, high] = self.weighted_f1_interval;
        format!("weighted F1 {:.2} (95% bootstrap interval {low:.1} to {high:.1})", self.report.weighted.f1)
    }
}

impl fmt::Display for SomdReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}\n\nBy SOMD's measure: {}", self.report, self.headline())?;
        if !self.stages_given_gold_input.is_empty() {
            write!(
                out,
                "\n\nEach stage alone, given gold input; not end to end\nstage       precision  recall      F1  measured on"
            )?;
        }
        for StageScore { stage, measure, scores: Scores { precision, recall, f1, .. } } in &self.stages_given_gold_input
        {
            write!(out, "\n{stage:10}  {precision:9.2}  {recall:6.2}  {f1:6.2}  {measure}")?;
        }
        Ok(())
    }
}
