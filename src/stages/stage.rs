//! What a stage gives the runner, and what it gets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::estimate::{Estimate, Outlook};
use crate::job::{Launch, Outcome, Scope, Workspace, fingerprint, settings};
use crate::sources;
use crate::train::Ranks;

/// A stage is its settings. Those that serialize are its recipe: mark input paths, and settings that
/// cannot change the outputs, with `#[serde(skip_serializing)]`.
pub trait Stage: Sync {
    /// Refuses bad settings, before any stage runs.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn inputs(&self, shared: &Shared) -> Vec<Input>;

    /// Whether the job's seed decides the outputs.
    fn is_seeded(&self) -> bool {
        false
    }

    fn scope(&self) -> Scope {
        Scope::Folder
    }

    /// None if the stage is small, or its input's size is not known.
    fn estimate(&self, _: &Outlook) -> Option<Estimate> {
        None
    }

    fn run(&self, run: &Run) -> Result<Outcome>;
}

/// A job's top-level keys.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shared {
    pub stages: Vec<String>,
    pub seed: u64,
    pub dump: Option<String>,
    pub data: Option<String>,
    /// A model whose pretraining the job continues: `pack` takes its tokenizer, and `pretrain` its weights.
    pub base_model: Option<String>,
    pub launch: Launch,
    pub tables: TableInputs,
}

/// What some rows of the papers' tables need beyond the job's own stages.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableInputs {
    bert_cased: String,
    bert_uncased: String,
    scibert: String,
    xlm_r: String,
    /// A file of word vectors.
    glove: String,
    /// A folder of tables from GitHub's text.
    github: String,
}

impl Shared {
    pub const KEYS: [&str; 7] = ["stages", "seed", "dump", "data", "base_model", "launch", "tables"];
    pub const PATH_KEYS: [&str; 3] = ["dump", "data", "base_model"];

    pub fn dump_input(&self) -> Input {
        Input::or_unset("dump", self.dump.clone(), "DUMP=PATH to make, or --set dump=PATH")
    }

    /// The input at `own`, a stage's setting, or else at `relative` under the job's `data` folder.
    pub fn data_input(&self, role: &str, own: &Option<String>, relative: &str) -> Input {
        let data = self.data.as_ref().filter(|data| !data.is_empty());
        let location = own.clone().or_else(|| data.map(|data| format!("{data}/{relative}")));
        Input::or_unset(role, location, "DATA=FOLDER to make, or --set data=FOLDER")
    }
}

pub struct Input {
    pub role: String,
    pub origin: Origin,
    /// Gives the fingerprint of a file or folder that no recipe describes.
    pub fingerprint: fn(&Path) -> Result<String>,
}

pub enum Origin {
    /// Another stage's folder, or a path inside it.
    Stage {
        name: String,
        inside: String,
    },
    Path(PathBuf),
    Hub(String),
    /// Not given. A finished stage can do without; `remedy` tells how to give it.
    Unset {
        remedy: &'static str,
        /// Whether the stage also runs without it, unless its last run had it.
        is_optional: bool,
    },
}

impl Input {
    fn of(role: &str, origin: Origin) -> Self {
        Input { role: role.to_owned(), origin, fingerprint: fingerprint::of_path }
    }

    /// `location` is a path, or `@STAGE` or `@STAGE/PATH` for another stage's output.
    pub fn new(role: &str, location: &str) -> Self {
        let origin = match location.strip_prefix('@') {
            Some(reference) => {
                let (name, inside) = reference.split_once('/').unwrap_or((reference, ""));
                Origin::Stage { name: name.to_owned(), inside: inside.to_owned() }
            }
            None => Origin::Path(location.into()),
        };
        Input::of(role, origin)
    }

    /// As [`Input::new`], and `location` may also name a model on the hub.
    pub fn model(role: &str, location: &str) -> Self {
        match crate::job::hub::is_hub_name(location) && !Path::new(location).exists() {
            true => Input::of(role, Origin::Hub(location.to_owned())),
            false => Input::new(role, location),
        }
    }

    /// Unless `site` names them, the posts' source and what is excluded from them follow from the path.
    pub fn named_by(mut self, site: Option<&str>) -> Self {
        if site.is_none() {
            self.fingerprint = named_posts_fingerprint;
        }
        self
    }

    pub fn optional(mut self) -> Self {
        if let Origin::Unset { is_optional, .. } = &mut self.origin {
            *is_optional = true;
        }
        self
    }

    fn or_unset(role: &str, location: Option<String>, remedy: &'static str) -> Self {
        match location.filter(|location| !location.is_empty()) {
            Some(location) => Input::new(role, &location),
            None => Input::of(role, Origin::Unset { remedy, is_optional: false }),
        }
    }
}

fn named_posts_fingerprint(path: &Path) -> Result<String> {
    let content = fingerprint::of_path(path)?;
    let inputs = sources::Input::find(&[path.to_owned()], None)?;
    let names: Vec<String> = inputs.into_iter().map(|input| input.source).collect();
    Ok(format!("{content} {}", fingerprint::of_bytes(names.join("\n").as_bytes())))
}

/// One run of a stage.
pub struct Run<'a> {
    pub stage: &'static str,
    pub workspace: &'a Workspace,
    pub seed: u64,
    /// The memory budget in bytes.
    pub memory: u64,
    /// Several only for a stage that is spread over ranks, all of which run it.
    pub ranks: &'a Ranks,
    pub(super) paths: BTreeMap<String, PathBuf>,
    pub(super) unpacked_folder: PathBuf,
}

impl Run<'_> {
    /// Where the input that the stage declared as `role` lies.
    pub fn input(&self, role: &str) -> &Path {
        &self.paths[role]
    }

    pub fn optional_input(&self, role: &str) -> Option<&Path> {
        self.paths.get(role).map(PathBuf::as_path)
    }

    /// The posts of the input `dump`, from unpacked copies where there are any.
    pub fn posts(&self, site: Option<&str>) -> Result<Vec<sources::Input>> {
        let inputs = sources::Input::find(&[self.input("dump").to_owned()], site)?;
        inputs.into_iter().map(|input| input.or_unpacked(&self.unpacked_folder)).collect()
    }

    pub fn folder(&self) -> &Path {
        self.workspace.folder()
    }
}

#[derive(Clone, Copy)]
pub enum Area {
    Corpus,
    Checkpoints,
}

/// How several processes can share a stage's work.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    Alone,
    Shards,
    Ranks,
}

/// A stage with its settings read.
pub struct Configured {
    pub stage: Box<dyn Stage>,
    pub resolved_settings: Value,
}

pub struct Kind {
    pub name: &'static str,
    pub area: Area,
    pub spread: Spread,
    /// Whether it is worth a GPU.
    pub uses_device: bool,
    /// Whether a stopped run goes on from where it was.
    pub resumes: bool,
    /// TOML that goes under the job's table, where kinds share a stage and differ in its defaults.
    pub defaults: &'static [&'static str],
    pub configure: fn(name: &str, table: &Value) -> Result<Configured>,
}

impl Kind {
    pub const fn of<S: Stage + Serialize + DeserializeOwned + 'static>(name: &'static str, area: Area) -> Self {
        Kind {
            name,
            area,
            spread: Spread::Alone,
            uses_device: false,
            resumes: false,
            defaults: &[],
            configure: |name, table| {
                let stage: S = settings::typed(name, table)?;
                stage.check().map_err(|cause| cause.context(format!("[{name}]")))?;
                Ok(Configured { resolved_settings: serde_json::to_value(&stage)?, stage: Box::new(stage) })
            },
        }
    }

    pub const fn over(self, spread: Spread) -> Self {
        Kind { spread, ..self.resuming() }
    }

    pub const fn with_defaults(self, defaults: &'static [&'static str]) -> Self {
        Kind { defaults, ..self }
    }

    pub const fn on_device(self) -> Self {
        Kind { uses_device: true, ..self.resuming() }
    }

    pub const fn resuming(self) -> Self {
        Kind { resumes: true, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(input: Input) -> String {
        match input.origin {
            Origin::Stage { name, inside } => format!("stage {name} at {inside}"),
            Origin::Path(path) => format!("path {}", path.display()),
            Origin::Hub(name) => format!("hub {name}"),
            Origin::Unset { .. } => "unset".to_owned(),
        }
    }

    #[test]
    fn a_model_is_a_stage_a_path_or_a_hub_name() {
        assert_eq!(origin(Input::model("model", "@vocab")), "stage vocab at ");
        assert_eq!(origin(Input::model("model", "owner/model")), "hub owner/model");
        assert_eq!(origin(Input::model("model", "./owner/model")), "path ./owner/model");
        assert_eq!(origin(Input::model("model", "src/job")), "path src/job");
    }

    #[test]
    fn data_is_at_a_stages_own_path_or_else_under_the_jobs_folder() {
        let located = |data: &str, own: Option<&str>| {
            let shared = Shared { data: Some(data.to_owned()), ..Shared::default() };
            origin(shared.data_input("train", &own.map(str::to_owned), "a/b.txt"))
        };
        assert_eq!(located("@sample", None), "stage sample at a/b.txt");
        assert_eq!(located("data", Some("mine.txt")), "path mine.txt");
        assert_eq!(located("", None), "unset");
    }
}
