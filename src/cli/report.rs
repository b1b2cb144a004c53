//! The `report` command writes an HTML page about finished folders.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::job::terminal::stdout;
use crate::report::{self, ReportTable};

#[derive(Args)]
pub struct ReportArguments {
    /// What tag, extract or a stage wrote
    #[arg(value_name = "FOLDER", required = true)]
    folders: Vec<PathBuf>,
    /// The page to write
    #[arg(long, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
    /// A column of documents to break the software down by; may be repeated [default: kept columns with few values]
    #[arg(long, value_name = "NAME")]
    by: Vec<String>,
}

pub fn report(ReportArguments { folders, out, by }: ReportArguments) -> Result<()> {
    folders.iter().try_for_each(|folder| fs_err::read_dir(folder).map(drop))?;
    let names = folders.iter().map(|folder| report::folder_name(folder)).collect::<Result<Vec<_>>>()?;
    write(&names.join(", "), &folders, &by, &[], &out)
}

pub fn write(
    title: &str,
    folders: &[PathBuf],
    by: &[String],
    report_tables: &[ReportTable],
    page: &Path,
) -> Result<()> {
    report::write(title, folders, by, report_tables, page)?;
    Ok(writeln!(stdout(), "report: {}", page.display())?)
}
