//! SIGUSR1, the warning that a scheduler sends before a job's time is up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use signal_hook::consts::SIGUSR1;
use signal_hook::flag;

static HAS_COME: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// While one is held, the signal is only noted. At other times it ends the process, which any stage can bear.
pub struct TimeLimit;

impl TimeLimit {
    pub fn listen() -> Result<TimeLimit> {
        static REGISTERED: LazyLock<std::io::Result<()>> = LazyLock::new(|| {
            flag::register_conditional_default(SIGUSR1, IS_FATAL.clone())?;
            flag::register(SIGUSR1, HAS_COME.clone()).map(drop)
        });
        IS_FATAL.store(false, Ordering::SeqCst);
        REGISTERED.as_ref().map(|()| TimeLimit).map_err(|error| anyhow!("cannot listen for SIGUSR1: {error}"))
    }

    pub fn is_near() -> bool {
        HAS_COME.load(Ordering::SeqCst)
    }
}

impl Drop for TimeLimit {
    fn drop(&mut self) {
        IS_FATAL.store(true, Ordering::SeqCst);
    }
}
