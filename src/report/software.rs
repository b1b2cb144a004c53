//! Shows the software that a tagged folder names most: its versions, its trend, and its breakdowns.

use std::path::Path;

use anyhow::{Result, ensure};
use indicatif::HumanCount;
use maud::{Markup, html};

use super::breakdown::{Breakdown, Candidates};
use super::html::counted_items;
use super::trend::{TRENDS, Trend};
use crate::tables::{BOILERPLATE_DOCUMENTS, MentionReader, Software, SoftwareCounter, TopCounts};

const LEADING: usize = 25;
const VERSIONS: usize = 5;

/// Renders the figures. `by` names the columns for the breakdowns, which are otherwise chosen.
pub fn of(folder: &Path, by: &[String]) -> Result<Markup> {
    let reader = MentionReader::open(folder, None)?;
    if !reader.has_names() {
        let (shown, is_tagged) = (folder.display(), reader.is_tagged());
        ensure!(by.is_empty() || !is_tagged, "{shown} has no names to break down; tag it again with --overwrite");
        let remark = "An earlier stackmill tagged this folder. Tag it again to see its software and versions.";
        return Ok(html! { @if is_tagged { p class="note" { (remark) } } });
    }
    let counter = SoftwareCounter::new(reader)?;
    let (mut candidates, mut documents) = (Candidates::new(&counter.reader, by, folder)?, 0);
    let mut leading = counter.leading(&candidates.names(), |document| {
        documents += 1;
        candidates.add(document);
    })?;
    if leading.is_empty() {
        return Ok(html! { p class="note" { "No software is named." } });
    }
    leading.truncate(LEADING);
    let (mut breakdowns, mut trend) = (candidates.choose(), Trend::default());
    let mut versions = Vec::from_iter(leading.iter().map(|_| TopCounts::default()));
    counter.reader.for_each(&Vec::from_iter(breakdowns.iter().map(Breakdown::column)), |document| {
        let found = counter.software_in(document);
        for ((software, _), counts) in leading.iter().zip(&mut versions) {
            found.get(software).into_iter().flatten().for_each(|version| counts.add(version.clone()));
        }
        let is_named = |rank: usize| leading.get(rank).is_some_and(|(software, _)| found.contains_key(software));
        document.created().inspect(|created| trend.add(*created, std::array::from_fn(is_named)));
        breakdowns.iter_mut().for_each(|breakdown| breakdown.add(document, found.keys()));
    })?;
    let names = Vec::from_iter(leading.iter().take(TRENDS).map(|(software, _)| software.name.as_str()));
    Ok(html! {
        div class="software" {
            (leading_table(&leading, versions, documents)) "\n"
            (trend.render(&names)) "\n"
            @for breakdown in breakdowns { (breakdown.render()) "\n" }
        }
    })
}

fn leading_table(leading: &[(Software, u64)], versions: Vec<TopCounts<String>>, documents: u64) -> Markup {
    html! {
        figure {
            figcaption { "The leading software, by documents" }
            table class="ranking" {
                tr { th { "Name" } th { "Type" } th { "Documents" } th { "Share" } th { "Versions, by documents" } }
                @for ((software, count), versions) in leading.iter().zip(versions) {
                    tr {
                        td { (software.name) }
                        td class="type" { (software.name_type.replace('_', " ")) }
                        td class="number" { (HumanCount(*count).to_string()) }
                        td class="number bar" style=(format!("--share:{:.0}%", percent(*count, leading[0].1))) {
                            (format!("{:.1}%", percent(*count, documents)))
                        }
                        td class="items" {
                            @let versions = versions.sorted();
                            (counted_items(versions.iter().take(VERSIONS).map(|(own, count)| (own.as_str(), *count))))
                            @if versions.len() > VERSIONS { small { "and " (versions.len() - VERSIONS) " more" } }
                        }
                    }
                }
            }
            p class="note" {
                "Checkboxes and pasted logs are left out. So is a mention without a version in a sentence that "
                (BOILERPLATE_DOCUMENTS) " or more documents repeat word for word."
            }
        }
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole as f64
}
