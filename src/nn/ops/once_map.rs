//! A process-wide table of results that are each computed once, such as the opened GPUs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, anyhow};

pub struct OnceMap<K, V>(Mutex<BTreeMap<K, Arc<OnceLock<Result<V>>>>>);

impl<K: Ord, V: Copy> OnceMap<K, V> {
    pub const fn new() -> Self {
        OnceMap(Mutex::new(BTreeMap::new()))
    }

    /// Returns the result for `key`, which the first call computes. An error is kept too. Other keys do not wait.
    pub fn get_or_init(&self, key: K, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        let cell = self.0.lock().expect("no thread panics here").entry(key).or_default().clone();
        cell.get_or_init(compute).as_ref().copied().map_err(|error| anyhow!("{error:#}"))
    }
}
