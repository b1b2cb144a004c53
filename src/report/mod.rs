//! One self-contained HTML page about finished folders: a job's stages, or what `tag` wrote.

mod curves;
mod entities;
mod html;
mod report_table;
mod scores;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indicatif::HumanCount;

use self::html::{escaped, figure, table};
pub use self::report_table::ReportTable;
use crate::job::{Counts, Manifest, Scope, Shard, files};
use crate::tables;

/// No script runs and nothing is fetched, even if a text should ever slip through unescaped.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const GENERATOR: &str = "<meta name=\"generator\" content=\"stackmill";

/// Writes the page to `path`. Of `folders`, those that are unfinished are named as such.
pub fn write(title: &str, folders: &[PathBuf], sheets: &[ReportTable], path: &Path) -> Result<()> {
    let (mut links, mut sections, mut finished) = (String::new(), String::new(), 0);
    for (number, folder) in folders.iter().enumerate() {
        let name = escaped(&folder_name(folder)?);
        let content = match manifests(folder)? {
            Some(manifests) => {
                finished += 1;
                section(folder, &manifests)?
            }
            None => "<p>Not finished.</p>".to_owned(),
        };
        links += &format!("<a href=\"#part-{number}\">{name}</a>");
        sections += &format!("<section id=\"part-{number}\"><h2>{name}</h2>{content}</section>\n");
    }
    if !sheets.is_empty() {
        let figures: String = sheets.iter().map(ReportTable::html).collect();
        links += "<a href=\"#tables\">tables</a>";
        sections +=
            &format!("<section id=\"tables\"><h2>tables</h2><div class=\"figures\">{figures}</div></section>\n");
    }
    ensure!(finished > 0, "{title} has nothing finished to report on; give a job that has run, or a folder from tag");
    let (title, style, version) = (escaped(title), include_str!("style.css"), env!("CARGO_PKG_VERSION"));
    let page = format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width\">{GENERATOR} {version}\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\"><title>{title}</title>\n<style>{style}</style>\
         </head>\n<body><h1>{title}</h1><nav>{links}</nav>\n{sections}</body></html>\n"
    );
    let is_ours = |page: String| page.is_empty() || page.contains(GENERATOR);
    let is_free = !path.is_symlink() && (!path.exists() || files::read_text(path).is_ok_and(is_ours));
    ensure!(
        is_free,
        "{} is in the way, and stackmill did not write it; move it, or give another --out",
        path.display()
    );
    path.parent().map(fs_err::create_dir_all).transpose()?;
    files::write(path, page)
}

/// A page is shared, so it names a folder without the path to it.
pub fn folder_name(folder: &Path) -> Result<String> {
    let named = if folder.file_name().is_some() { folder.to_owned() } else { fs_err::canonicalize(folder)? };
    Ok(named.file_name().unwrap_or_default().to_string_lossy().into_owned())
}

/// The folder's own or each shard's, if all are there.
fn manifests(folder: &Path) -> Result<Option<Vec<Manifest>>> {
    let count = Scope::begun_shards(folder)?.unwrap_or(1);
    (0..count).map(|index| Scope::Shard(Shard { index, count }).manifest(folder)).collect()
}

fn section(folder: &Path, manifests: &[Manifest]) -> Result<String> {
    let mut counts = Counts::new();
    for (name, count) in manifests.iter().flat_map(|manifest| &manifest.outcome.counts) {
        *counts.entry(name.replace('_', " ")).or_default() += count;
    }
    if let (Some(documents), [_, _, ..]) = (counts.get("documents"), manifests) {
        counts.insert("repeated ids".to_owned(), tables::repeated_ids(folder, None, *documents)?);
    }
    let (dropped, kept): (Vec<_>, Vec<_>) = counts.into_iter().partition(|(name, _)| name.starts_with("dropped"));
    let kept = kept.into_iter().chain(dropped).map(|(name, count)| [name, HumanCount(count).to_string()]);
    let results =
        manifests[0].outcome.results.iter().map(|(name, value)| [name.replace('_', " "), format!("{value:.2}")]);
    let seconds: f64 = manifests.iter().map(|manifest| manifest.seconds).sum();
    let facts = kept.chain(results).chain([["seconds in the last run".to_owned(), format!("{seconds:.1}")]]);
    let parts = [
        figure("Counts and results", &table(&["", ""], facts)),
        curves::of(folder)?,
        scores::of(folder)?,
        entities::of(folder)?,
    ];
    Ok(format!("<div class=\"figures\">{}</div>", parts.concat()))
}
