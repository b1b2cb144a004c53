//! A stage's output folder: its lock, the removal of what is stale, and the manifest that ends it.

use std::collections::BTreeMap;
use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::manifest::{FORMAT_VERSION, Manifest, Outcome, Recipe};
use super::scope::{Scope, Standing, Started, started_records};
use super::{Shard, files, fingerprint};

/// For work that checks the files that it finds against its input, and redoes those that differ.
#[derive(Clone, Copy)]
pub struct Recheck {
    /// Whether the input is one that no recipe can vouch for, so that the work always runs.
    pub is_piped: bool,
    /// A recipe without what the work checks. While that stays the same, so do the files.
    pub unchecked: fn(Recipe) -> Recipe,
}

/// A locked output folder. Once begun, every owned file is a whole one, made by the current recipe or to be rechecked.
pub struct Workspace {
    folder: PathBuf,
    scope: Scope,
    resumes: bool,
    /// Until the work has begun.
    recipe: Mutex<Option<Recipe>>,
}

impl Workspace {
    /// Gives the folder's manifest, first running `work` unless the folder is fresh.
    /// `work` finds the files of an interrupted run of the same recipe in place, and no others.
    pub fn ensure(
        folder: &Path,
        scope: Scope,
        recipe: Recipe,
        work: impl FnOnce(&Workspace) -> Result<Outcome>,
    ) -> Result<Manifest> {
        Workspace::enter(folder, scope, recipe, None, |workspace| workspace.begin().and_then(|()| work(workspace)))
    }

    /// As [`Workspace::ensure`], but `work` itself calls [`Workspace::begin`]. If it fails before that, nothing is lost.
    pub fn recheck(
        folder: &Path,
        scope: Scope,
        recipe: Recipe,
        recheck: Recheck,
        work: impl FnOnce(&Workspace) -> Result<Outcome>,
    ) -> Result<Manifest> {
        Workspace::enter(folder, scope, recipe, Some(recheck), work)
    }

    fn enter(
        folder: &Path,
        scope: Scope,
        recipe: Recipe,
        recheck: Option<Recheck>,
        work: impl FnOnce(&Workspace) -> Result<Outcome>,
    ) -> Result<Manifest> {
        fs_err::create_dir_all(folder)?;
        let _lock = lock_shard(folder, scope.shard())?;
        let resumes = match scope.standing(folder, &recipe)? {
            Standing::Done(manifest) if !recheck.is_some_and(|recheck| recheck.is_piped) => return Ok(*manifest),
            Standing::Done(_) | Standing::Begun => true,
            Standing::New => false,
            // Shards of a changed input would mix with those that have not run on it.
            Standing::Stale(_) => match (recheck, scope.last_recipe(folder)?, scope.shard()) {
                (Some(Recheck { unchecked, .. }), Some(last), Shard::WHOLE) => {
                    unchecked(recipe.clone()).change_from(&unchecked(last)).is_none()
                }
                _ => false,
            },
        };
        let workspace = Workspace { folder: folder.to_owned(), scope, resumes, recipe: Some(recipe.clone()).into() };
        let clock = Instant::now();
        let (outcome, outputs) = (work(&workspace)?, workspace.output_sizes()?);
        let manifest = Manifest {
            format_version: FORMAT_VERSION,
            stackmill_version: env!("CARGO_PKG_VERSION").to_owned(),
            recipe,
            outcome,
            seconds: (clock.elapsed().as_secs_f64() * 100.0).round() / 100.0,
            checksums: workspace.checksums(outputs.keys())?,
            outputs,
        };
        files::write_json(&scope.manifest_path(folder), &manifest)?;
        let interim = files::interim_folder(folder);
        if matches!(scope, Scope::Folder) && interim.exists() {
            fs_err::remove_dir_all(interim)?;
        }
        Ok(manifest)
    }

    /// The folder that another rank has locked and will write.
    pub fn of_leader(folder: &Path) -> Workspace {
        Workspace { folder: folder.to_owned(), scope: Scope::Folder, resumes: true, recipe: Mutex::default() }
    }

    /// Keeps other runs out of `folder` while the file is open.
    pub fn lock(folder: &Path) -> Result<fs_err::File> {
        fs_err::create_dir_all(folder)?;
        lock_shard(folder, Shard::WHOLE)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn shard(&self) -> Shard {
        self.scope.shard()
    }

    /// Whether the files in the folder will stay when the work begins.
    pub fn resumes(&self) -> bool {
        self.resumes
    }

    /// Removes the manifest and what is stale, unless that is done. Nothing may be written before it.
    pub fn begin(&self) -> Result<()> {
        let Some(recipe) = self.recipe.lock().expect("no thread panics here").take() else { return Ok(()) };
        let _turn = files::take_turn(&self.folder)?;
        self.refuse_foreign_work(&recipe)?;
        let started_path = self.scope.started_path(&self.folder);
        // The records go first: a kill from here on leaves nothing stale that looks finished or resumable.
        let manifest_path = self.scope.manifest_path(&self.folder);
        for record in (!self.resumes).then_some(&started_path).into_iter().chain([&manifest_path]) {
            if record.exists() {
                fs_err::remove_file(record)?;
            }
        }
        for path in self.scope.owned_files(&self.folder)? {
            if (!self.resumes || files::is_partial(&path)) && !matches!(self.scope, Scope::Downloads) {
                fs_err::remove_file(path)?;
            }
        }
        let started = Started { format_version: FORMAT_VERSION, shards: self.shard().count, recipe };
        files::write_json(&started_path, &started)
    }

    /// Refuses a folder that holds another stage's work, another number of shards, or other shards of another recipe.
    fn refuse_foreign_work(&self, recipe: &Recipe) -> Result<()> {
        let (folder, own) = (self.folder.display(), self.scope.started_path(&self.folder));
        let remedy = "choose another output folder, or remove this one";
        for (path, other) in started_records(&self.folder)? {
            let (stage, count) = (&other.recipe.stage, self.shard().count);
            ensure!(*stage == recipe.stage, "{folder} holds the output of {stage}; {remedy}");
            ensure!(other.shards == count, "{folder} was begun with {} shards, not {count}; {remedy}", other.shards);
            if path != own
                && let Some(change) = recipe.change_from(&other.recipe)
            {
                bail!("{folder} holds other shards, and {change} since they began; {remedy}");
            }
        }
        Ok(())
    }

    /// Downloads have none, since a user may put another file in one's place.
    fn checksums<'a>(&self, outputs: impl Iterator<Item = &'a String>) -> Result<BTreeMap<String, String>> {
        let checked = outputs.filter(|name| !name.ends_with(".parquet") && !matches!(self.scope, Scope::Downloads));
        checked.map(|name| Ok((name.clone(), fingerprint::checksum(&self.folder.join(name))?))).collect()
    }

    fn output_sizes(&self) -> Result<BTreeMap<String, u64>> {
        let sized = |path: PathBuf| {
            Ok((path.strip_prefix(&self.folder)?.to_string_lossy().into_owned(), fs_err::metadata(&path)?.len()))
        };
        let interim = files::interim_folder(&self.folder);
        self.scope
            .owned_files(&self.folder)?
            .into_iter()
            .filter(|path| !path.starts_with(&interim) && !files::is_partial(path))
            .map(sized)
            .collect()
    }
}

/// The system drops the lock when the process ends, however it ends.
pub(super) fn lock_shard(folder: &Path, shard: Shard) -> Result<fs_err::File> {
    let lock = fs_err::File::create(folder.join(format!(".lock-{}", shard.label())))?;
    match lock.file().try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => {
            bail!("another run is writing to {}; wait for it to end, or stop it", folder.display())
        }
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}; use a file system that has flock", folder.display()))
        }
    }
}
