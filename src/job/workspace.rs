//! A stage's output folder: its lock, what is fresh in it, and the manifest that ends it.

use std::collections::BTreeMap;
use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::manifest::{FORMAT_VERSION, Manifest, Outcome, Recipe};
use super::{Shard, files, fingerprint};

/// Which of a folder's files a run owns, and so removes when they are stale.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    /// All of them.
    Folder,
    /// Those whose names start with [`Shard::file_prefix`]. The folder may hold a user's files too.
    Shard(Shard),
    /// All of them, but none is removed: the work checks the files that it finds, and goes on with partial ones.
    Downloads,
}

impl Scope {
    pub fn shard(self) -> Shard {
        match self {
            Scope::Folder | Scope::Downloads => Shard::WHOLE,
            Scope::Shard(shard) => shard,
        }
    }

    fn bookkeeping_path(self, folder: &Path, stem: &str) -> PathBuf {
        match self.shard() {
            Shard::WHOLE => folder.join(format!("{stem}.json")),
            shard => folder.join(format!("{stem}-{}.json", shard.label())),
        }
    }

    fn manifest_path(self, folder: &Path) -> PathBuf {
        self.bookkeeping_path(folder, "manifest")
    }

    fn started_path(self, folder: &Path) -> PathBuf {
        self.bookkeeping_path(folder, ".started")
    }

    fn owned_files(self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = files::list(folder)?;
        if let Scope::Shard(shard) = self {
            let prefix = shard.file_prefix();
            paths.retain(|path| {
                let near = path.ancestors().take(3).any(|ancestor| ancestor == folder);
                near && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix))
            });
        }
        Ok(paths)
    }

    /// The manifest of the last finished run, whatever its recipe.
    pub fn manifest(self, folder: &Path) -> Result<Option<Manifest>> {
        let path = self.manifest_path(folder);
        path.exists().then(|| files::read_versioned(&path, FORMAT_VERSION)).transpose()
    }

    /// The number of shards with which work in `folder` has begun, if any has.
    pub fn begun_shards(folder: &Path) -> Result<Option<u32>> {
        let first = if folder.exists() { started_records(folder)?.pop() } else { None };
        Ok(first.map(|(_, started)| started.shards))
    }

    /// How the folder stands against `recipe`. Writes nothing.
    pub fn standing(self, folder: &Path, recipe: &Recipe) -> Result<Standing> {
        if let Some(manifest) = self.manifest(folder)? {
            let damage = || {
                let size_now = |name: &str| folder.join(name).metadata().ok().map(|file| file.len());
                let (name, _) = manifest.outputs.iter().find(|(name, size)| size_now(name) != Some(**size))?;
                Some(format!("{name} is missing or has another size"))
            };
            return Ok(match recipe.change_from(&manifest.recipe).or_else(damage) {
                Some(reason) => Standing::Stale(reason),
                None => Standing::Done(Box::new(manifest)),
            });
        }
        let started_path = self.started_path(folder);
        if !started_path.exists() {
            return Ok(Standing::New);
        }
        let started: Started = files::read_versioned(&started_path, FORMAT_VERSION)?;
        Ok(recipe.change_from(&started.recipe).map_or(Standing::Begun, Standing::Stale))
    }
}

#[derive(Debug)]
pub enum Standing {
    New,
    /// An unfinished run of the same recipe left files to go on from.
    Begun,
    Stale(String),
    Done(Box<Manifest>),
}

impl Standing {
    /// Whether the folder holds the recipe's work, whole or in part.
    pub fn has_work(&self) -> bool {
        matches!(self, Standing::Begun | Standing::Done(_))
    }
}

#[derive(Serialize, Deserialize)]
struct Started {
    format_version: u32,
    shards: u32,
    recipe: Recipe,
}

fn started_records(folder: &Path) -> Result<Vec<(PathBuf, Started)>> {
    let mut records = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(".started") && !files::is_partial(&entry.path()) {
            records.push((entry.path(), files::read_versioned(&entry.path(), FORMAT_VERSION)?));
        }
    }
    Ok(records)
}

/// A locked output folder in which every owned file is a whole one, made by the current recipe.
pub struct Workspace {
    folder: PathBuf,
    scope: Scope,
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
        Workspace::enter(folder, scope, recipe, true, work)
    }

    /// As [`Workspace::ensure`], for an input that the recipe cannot vouch for, such as a pipe: `work` always
    /// runs, and must check the files that it finds.
    pub fn recheck(
        folder: &Path,
        scope: Scope,
        recipe: Recipe,
        work: impl FnOnce(&Workspace) -> Result<Outcome>,
    ) -> Result<Manifest> {
        Workspace::enter(folder, scope, recipe, false, work)
    }

    fn enter(
        folder: &Path,
        scope: Scope,
        recipe: Recipe,
        trusts_manifest: bool,
        work: impl FnOnce(&Workspace) -> Result<Outcome>,
    ) -> Result<Manifest> {
        fs_err::create_dir_all(folder)?;
        let _lock = lock_shard(folder, scope.shard())?;
        let resuming = match scope.standing(folder, &recipe)? {
            Standing::Done(manifest) if trusts_manifest => return Ok(*manifest),
            Standing::Done(_) | Standing::Begun => true,
            Standing::New | Standing::Stale(_) => false,
        };
        let workspace = Workspace { folder: folder.to_owned(), scope };
        workspace.begin(&recipe, resuming)?;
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
        Workspace { folder: folder.to_owned(), scope: Scope::Folder }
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

    fn begin(&self, recipe: &Recipe, resuming: bool) -> Result<()> {
        let _turn = files::take_turn(&self.folder)?;
        self.refuse_foreign_work(recipe)?;
        let started_path = self.scope.started_path(&self.folder);
        // The records go first: a kill from here on leaves nothing stale that looks finished or resumable.
        let manifest_path = self.scope.manifest_path(&self.folder);
        for record in (!resuming).then_some(&started_path).into_iter().chain([&manifest_path]) {
            if record.exists() {
                fs_err::remove_file(record)?;
            }
        }
        for path in self.scope.owned_files(&self.folder)? {
            if (!resuming || files::is_partial(&path)) && !matches!(self.scope, Scope::Downloads) {
                fs_err::remove_file(path)?;
            }
        }
        let started = Started { format_version: FORMAT_VERSION, shards: self.shard().count, recipe: recipe.clone() };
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
