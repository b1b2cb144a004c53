//! A ledger records the files that runs wrote in a folder. No other file is ever removed or replaced there.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use anyhow::{Result, ensure};

use super::{Scope, files, legacy_outputs};

/// This holds the ledgers of the folders that this process is writing, so that no writer needs to be handed one.
static OPEN: Mutex<Vec<Weak<Ledger>>> = Mutex::new(Vec::new());
const NOT_POISONED: &str = "no thread panics while it holds a ledger";

/// Records `path` in its folder's ledger, if one is open. Call it before the file is made.
pub(super) fn claim(path: &Path) -> Result<()> {
    let open = Vec::from_iter(OPEN.lock().expect(NOT_POISONED).iter().filter_map(Weak::upgrade));
    open.iter().try_for_each(|ledger| ledger.name_of(path).map_or(Ok(()), |name| ledger.claim(name)))
}

/// On disk, a ledger has one line for each file, with its path relative to the folder.
pub(super) struct Ledger {
    folder: PathBuf,
    path: PathBuf,
    names: Mutex<BTreeSet<PathBuf>>,
    has_written: AtomicBool,
}

impl Ledger {
    /// Reads the ledger of `scope`. In a folder that has none, it recognises the outputs by their names.
    pub fn read(folder: &Path, scope: Scope) -> Result<Ledger> {
        let path = scope.ledger_path(folder);
        let mut names: BTreeSet<PathBuf> = match path.exists() {
            // A full disk may have cut the last line short.
            true => files::read_text(&path)?
                .split_inclusive('\n')
                .filter_map(|line| line.strip_suffix('\n').map(PathBuf::from))
                .collect(),
            false => legacy_outputs::files_in(folder, scope)?,
        };
        names.retain(|name| is_output(name));
        Ok(Ledger { folder: folder.to_owned(), path, names: Mutex::new(names), has_written: AtomicBool::new(false) })
    }

    /// Makes the ledger record what is written in its folder, until it is dropped.
    pub fn open(self) -> Arc<Ledger> {
        let (ledger, mut open) = (Arc::new(self), OPEN.lock().expect(NOT_POISONED));
        open.retain(|other| other.strong_count() > 0);
        open.push(Arc::downgrade(&ledger));
        ledger
    }

    /// Forgets the files that are gone, and saves the rest. Refuses a file that is now a link or lies behind one.
    pub fn save(&self) -> Result<()> {
        let (mut names, mut present) = (self.names(), BTreeSet::new());
        for name in names.iter() {
            self.refuse_links(name)?;
            present.extend(self.folder.join(name).is_file().then(|| name.clone()));
        }
        *names = present;
        files::write(&self.path, String::from_iter(names.iter().map(|name| line_of(name))))
    }

    /// Returns the relative paths of the recorded files that exist.
    pub fn files(&self) -> Vec<PathBuf> {
        self.names().iter().filter(|name| self.folder.join(name).is_file()).cloned().collect()
    }

    pub fn has_written(&self) -> bool {
        self.has_written.load(Ordering::Relaxed)
    }

    /// Removes the recorded files whose relative paths `is_stale` accepts.
    pub fn remove(&self, is_stale: impl Fn(&Path) -> bool) -> Result<()> {
        for name in self.files().iter().filter(|name| is_stale(name)) {
            self.refuse_links(name)?;
            fs_err::remove_file(self.folder.join(name))?;
            self.has_written.store(true, Ordering::Relaxed);
        }
        self.save()
    }

    /// Removes every recorded file, the folders that this empties, and the ledger.
    pub fn clear(self) -> Result<()> {
        let names = self.files();
        self.remove(|_| true)?;
        for inner in names.iter().flat_map(|name| name.ancestors().skip(1)).filter(|inner| is_output(inner)) {
            // This fails, as it should, for a folder that is not empty.
            drop(fs_err::remove_dir(self.folder.join(inner)));
        }
        Ok(fs_err::remove_file(&self.path)?)
    }

    fn claim(&self, name: &Path) -> Result<()> {
        let (mut names, path) = (self.names(), self.folder.join(name));
        self.refuse_links(name)?;
        if !names.contains(name) {
            ensure!(!path.exists(), "{} is in the way, and stackmill did not write it; move it", path.display());
            fs_err::OpenOptions::new().append(true).open(&self.path)?.write_all(line_of(name).as_bytes())?;
            names.insert(name.to_owned());
        }
        self.has_written.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn refuse_links(&self, name: &Path) -> Result<()> {
        name.ancestors().filter(|inner| is_output(inner)).map(|inner| self.folder.join(inner)).try_for_each(|path| {
            ensure!(
                !path.is_symlink(),
                "{} is a link, and stackmill neither writes nor removes through one; \
                 move it, or make all of {} a link",
                path.display(),
                self.folder.display()
            );
            Ok(())
        })
    }

    fn name_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(&self.folder).ok().filter(|name| is_output(name))
    }

    fn names(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.names.lock().expect(NOT_POISONED)
    }
}

/// Returns whether `name` stays inside its folder and is not hidden, as locks and records are.
fn is_output(name: &Path) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(word) if !word.as_encoded_bytes().starts_with(b"."));
    name.components().next().is_some() && name.components().all(is_plain)
}

fn line_of(name: &Path) -> String {
    format!("{}\n", name.display())
}
