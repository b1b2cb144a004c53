//! `doctor`.

use std::io::{Write, stdout};

use anyhow::{Result, ensure};

use crate::nn::ops::{Kernel, reference};

pub fn doctor() -> Result<()> {
    let (mut out, kernel) = (stdout(), Kernel::selected());
    writeln!(out, "stackmill {}, built for the CPU", env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "device: cpu, {} threads, {} products\n", rayon::current_num_threads(), kernel.name)?;
    writeln!(out, "{:<26}{:>10}{:>10}", "error of op", "output", "gradient")?;
    let comparisons = reference::compare_all(kernel)?;
    for found in &comparisons {
        let verdict = if found.passes() { "ok" } else { "WRONG" };
        writeln!(out, "{:<26}{:>10.1e}{:>10.1e}  {verdict}", found.op, found.output_error, found.gradient_error)?;
    }
    ensure!(
        comparisons.iter().all(reference::Comparison::passes),
        "an op differs from its reference; try --precision f32"
    );
    Ok(())
}
