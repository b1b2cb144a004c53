//! `run JOB tables` prints the papers' tables, and can train their rows.

use std::io::Write;

use anyhow::{Result, ensure};

use super::Resources;
use super::run::JobArguments;
use crate::job::terminal::stdout;
use crate::job::{Launcher, files};
use crate::launch;
use crate::papers::{Comparison, Experiment};
use crate::report::ReportTable;
use crate::train::Stopped;

pub fn report_tables(job: &JobArguments, resources: &Resources) -> Result<Vec<ReportTable>> {
    Comparison::of(&|variations| job.varied(variations).runner(resources))?.report_tables()
}

/// With `train`, a row that fails does not keep the others from running.
pub fn tables(job: &JobArguments, train: bool, is_dry: bool, resources: &Resources) -> Result<()> {
    let (runner, varied) = (job.runner(resources)?, |variations: &[String]| job.varied(variations).runner(resources));
    let missing = if train { Comparison::of(&varied)?.missing()? } else { Vec::new() };
    let path = runner.outputs_folder().join("tables.md");
    if is_dry {
        for Experiment { stage, assignments } in &missing {
            let words = [job.varied(assignments).invocation(resources)?.words, vec![stage.clone()]].concat();
            writeln!(stdout(), "{}", shlex::try_join(words.iter().map(String::as_str))?)?;
        }
        return Ok(writeln!(stdout(), "# tables: to write {}", path.display())?);
    }
    ensure!(
        missing.is_empty() || runner.job.launch().on == Launcher::Local,
        "the rows share stages, so they train one after another; use LAUNCH=local in an allocation, or DRY=1 for each row's command"
    );
    let mut failures = 0;
    for Experiment { stage, assignments } in &missing {
        note!("tables: {stage} {}", assignments.join(" "));
        let (own, wanted) = (job.varied(assignments), std::slice::from_ref(stage));
        match launch::run(&own.runner(resources)?, &own.invocation(resources)?, wanted, &mut std::io::sink()) {
            Err(error) if error.is::<Stopped>() => return Err(error),
            Err(error) => {
                note!("tables: this row failed: {error:#}");
                failures += 1;
            }
            Ok(()) => {}
        }
    }
    let markdown = Vec::from_iter(report_tables(job, resources)?.iter().map(ReportTable::markdown)).join("\n");
    fs_err::create_dir_all(runner.outputs_folder())?;
    files::write(&path, &markdown)?;
    write!(stdout(), "{markdown}")?;
    ensure!(
        failures == 0,
        "{failures} of the {} runs failed, each for the reason above; mend those, and run again",
        missing.len()
    );
    Ok(())
}
