//! `tag`: the job's dump as tables, with a tagger's labels and entities.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::stage::{Input, Run, Shared, Stage};
use crate::job::Outcome;
use crate::mill::Mill;
use crate::sources::{self, Selection, Until};
use crate::taggers;

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tag {
    #[serde(skip_serializing)]
    model: String,
    /// What to tag in place of the job's dump.
    #[serde(skip_serializing)]
    input: Option<String>,
    site: Option<String>,
    until: Option<Until>,
}

impl Default for Tag {
    fn default() -> Self {
        Tag { model: "@finetune".to_owned(), input: None, site: None, until: None }
    }
}

impl Stage for Tag {
    fn inputs(&self, shared: &Shared) -> Vec<Input> {
        let dump = self.input.as_ref().map_or_else(|| shared.dump_input(), |input| Input::new("dump", input));
        vec![dump.named_by(self.site.as_deref()), Input::new("model", &self.model)]
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        let inputs = sources::Input::find(&[run.input("dump").to_owned()], self.site.as_deref())?;
        let tagger = taggers::load(run.input("model"))?;
        let selection = Selection { until: self.until, ..Selection::default() };
        Mill { inputs, selection, tagger: Some(&*tagger), ..Mill::default() }.run_stage(run.workspace)
    }
}
