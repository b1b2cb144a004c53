//! `somd_split`: SOMD's corpus as the training, development and test articles that its other stages share.

use std::path::Path;

use anyhow::{Result, ensure};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::job::{Outcome, files, seed};
use crate::sources::labelled::{LabelledCorpus, SomdFiles};
use crate::stages::{Input, Run, Shared, Stage};

const ROLE: &str = "split";
const NOTES_FILE: &str = "notes.txt";
/// One article in this many goes to a split that the corpus lacks.
const HELD_OUT_PART: usize = 6;
/// About an article's length, for a corpus that does not list its articles.
const STAND_IN_SENTENCES: usize = 35;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Split {
    /// Where the corpus lies, in place of `somd/` under the job's data.
    #[serde(skip_serializing)]
    folder: Option<String>,
    /// For the last run of a recipe that was chosen on dev.
    train_on_dev: bool,
}

impl Split {
    pub(super) fn input() -> Input {
        Input::new(ROLE, "@somd_split")
    }

    pub(super) fn train(run: &Run) -> Result<LabelledCorpus> {
        SomdFiles::named(run.input(ROLE), "train").read()
    }

    /// Which splits are not the corpus's own, a line for each.
    pub(super) fn notes(run: &Run) -> Result<String> {
        files::read_text(&run.input(ROLE).join(NOTES_FILE))
    }

    /// None for dev, when its articles are trained on.
    pub(super) fn held_out(run: &Run, name: &str) -> Result<Option<LabelledCorpus>> {
        let files = SomdFiles::named(run.input(ROLE), name);
        files.text.exists().then(|| files.read()).transpose()
    }
}

impl Stage for Split {
    fn inputs(&self, shared: &Shared) -> Vec<Input> {
        vec![shared.data_input("corpus", &self.folder, "somd")]
    }

    fn is_seeded(&self) -> bool {
        true
    }

    fn run(&self, run: &Run) -> Result<Outcome> {
        let [train_files, test_files] =
            ["subtask1_train", "subtask1_test"].map(|name| SomdFiles::named(run.input("corpus"), name));
        let mut corpus = train_files.read()?;
        if !train_files.articles.exists() {
            corpus.group_sentences(STAND_IN_SENTENCES);
        }
        let (all, marked) = (corpus.posts().len(), corpus.development());
        let mut train: Vec<usize> = (0..all).filter(|post| !marked.contains(post)).collect();
        train.shuffle(&mut seed::generator(run.seed, "held-out articles", 0));
        let (mut outcome, mut notes) = (Outcome::default(), Vec::new());
        let mut hold_out = |name: &str, lack: &str| {
            notes.push(format!(
                "\n  the corpus has no {lack}, so {name} is articles held out by the seed, and not the official split"
            ));
            train.split_off(train.len().saturating_sub(all.div_ceil(HELD_OUT_PART)))
        };
        match test_files.labels.exists() {
            true => {
                let test = test_files.read()?;
                write(run.folder(), "test", &test, (0..test.posts().len()).collect(), &mut outcome)?;
            }
            false => write(run.folder(), "test", &corpus, hold_out("test", "test labels"), &mut outcome)?,
        }
        match (self.train_on_dev, marked.is_empty()) {
            (true, _) => train.extend(marked),
            (false, true) => write(run.folder(), "dev", &corpus, hold_out("dev", "devel rows"), &mut outcome)?,
            (false, false) => write(run.folder(), "dev", &corpus, marked.iter().copied().collect(), &mut outcome)?,
        }
        write(run.folder(), "train", &corpus, train, &mut outcome)?;
        let has_mention = SomdFiles::named(run.folder(), "train").read()?.tags().iter().flatten().any(|tag| tag != "O");
        ensure!(has_mention, "no training sentence has a mention; give a corpus with more of them");
        files::write(&run.folder().join(NOTES_FILE), notes.concat())?;
        let sizes = outcome.counts.iter().map(|(name, count)| format!("{count} {}", name.replace('_', " ")));
        outcome.summary = Vec::from_iter(sizes).join(", ") + &notes.concat();
        Ok(outcome)
    }
}

fn write(
    folder: &Path,
    name: &str,
    corpus: &LabelledCorpus,
    mut posts: Vec<usize>,
    outcome: &mut Outcome,
) -> Result<()> {
    ensure!(!posts.is_empty(), "there are too few articles to leave any for {name}; give a larger corpus");
    posts.sort_unstable();
    let sentences = SomdFiles::named(folder, name).write(corpus, &posts)?;
    outcome.counts.insert(format!("{name}_sentences"), sentences as u64);
    Ok(())
}
