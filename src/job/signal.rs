//! Handles SIGUSR1, the warning that a scheduler sends before a job's time is up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use signal_hook::consts::SIGUSR1;
use signal_hook::flag;

static RECEIVED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// While this guard is held, the signal is only recorded. At other times it ends the process, which is safe in any
/// stage.
pub struct TimeLimit;

impl TimeLimit {
    pub fn listen() -> Result<TimeLimit> {
        static REGISTERED: LazyLock<std::io::Result<()>> = LazyLock::new(|| {
            flag::register_conditional_default(SIGUSR1, IS_FATAL.clone())?;
            flag::register(SIGUSR1, RECEIVED.clone()).map(drop)
        });
        IS_FATAL.store(false, Ordering::SeqCst);
        REGISTERED.as_ref().map(|()| TimeLimit).map_err(|error| anyhow!("cannot listen for SIGUSR1: {error}"))
    }

    /// Returns whether the signal has arrived.
    pub fn is_near() -> bool {
        RECEIVED.load(Ordering::SeqCst)
    }

    /// Forgets a signal that has stopped a run, so that this process can train again.
    pub fn reset() {
        RECEIVED.store(false, Ordering::SeqCst);
    }
}

impl Drop for TimeLimit {
    fn drop(&mut self) {
        IS_FATAL.store(true, Ordering::SeqCst);
    }
}
