//! Draws the share of documents that name each leading piece of software, over time.

use std::collections::BTreeMap;

use chrono::{DateTime, Datelike, NaiveDate};
use indicatif::HumanCount;
use maud::{Markup, html};

/// This many of the leading names get a chart.
pub const TRENDS: usize = 7;
const MAX_PERIODS: i32 = 48;
/// A share of fewer documents than this says little, so its bar is pale.
const FEW_DOCUMENTS: u64 = 20;
/// One document in this many may lie outside the charts at each end, so that a wrong date does not stretch them.
const OUTLIER_SHARE: u64 = 200;

#[derive(Clone, Copy, Default)]
struct Counts {
    documents: u64,
    naming: [u64; TRENDS],
}

impl Counts {
    fn add(&mut self, other: Counts) {
        self.documents += other.documents;
        self.naming.iter_mut().zip(other.naming).for_each(|(own, other)| *own += other);
    }
}

#[derive(Clone, Copy)]
enum Period {
    Day,
    Month,
    Quarter,
    Year,
    Decade,
}

impl Period {
    fn index(self, day: NaiveDate) -> i32 {
        match self {
            Period::Day => day.num_days_from_ce(),
            Period::Month => day.year() * 12 + day.month0() as i32,
            Period::Quarter => day.year() * 4 + day.month0() as i32 / 3,
            Period::Year => day.year(),
            Period::Decade => day.year() / 10,
        }
    }

    fn label(self, index: i32) -> String {
        match self {
            Period::Day => NaiveDate::from_num_days_from_ce_opt(index).unwrap_or_default().to_string(),
            Period::Month => format!("{}-{:02}", index / 12, index % 12 + 1),
            Period::Quarter => format!("{} Q{}", index / 4, index % 4 + 1),
            Period::Year => index.to_string(),
            Period::Decade => format!("{index}0s"),
        }
    }

    fn name(self) -> &'static str {
        ["day", "month", "quarter", "year", "decade"][self as usize]
    }
}

/// The counts of each day.
#[derive(Default)]
pub struct Trend(BTreeMap<NaiveDate, Counts>);

impl Trend {
    /// Adds a document that was created at these milliseconds since 1970. `names` says which leading names it has.
    pub fn add(&mut self, created: i64, names: [bool; TRENDS]) {
        let day = DateTime::from_timestamp_millis(created).map(|time| time.date_naive());
        // Years beyond these stand for an unknown date.
        if let Some(day) = day.filter(|day| (1800..2200).contains(&day.year())) {
            self.0.entry(day).or_default().add(Counts { documents: 1, naming: names.map(u64::from) });
        }
    }

    /// Chooses the shortest period that has enough documents, and returns it with each one's label and counts.
    fn periods(&self) -> Option<(Period, Vec<(String, Counts)>)> {
        let total: u64 = self.0.values().map(|counts| counts.documents).sum();
        let inlier = |days: &mut dyn Iterator<Item = (&NaiveDate, &Counts)>| {
            let mut passed = 0;
            for (day, counts) in days {
                passed += counts.documents;
                if passed > total / OUTLIER_SHARE {
                    return Some(*day);
                }
            }
            None
        };
        let (first, last) = (inlier(&mut self.0.iter())?, inlier(&mut self.0.iter().rev())?);
        let span = |period: Period| period.index(last) - period.index(first) + 1;
        let fitting = [Period::Day, Period::Month, Period::Quarter, Period::Year, Period::Decade].into_iter();
        let fitting = fitting.filter(|period| span(*period) <= MAX_PERIODS);
        let is_full = |period: &Period| span(*period) > 1 && total / span(*period) as u64 >= 2 * FEW_DOCUMENTS;
        let longest = fitting.clone().rfind(|period| span(*period) > 2).or(fitting.clone().next());
        let period = fitting.clone().find(is_full).or(longest)?;
        let mut periods =
            BTreeMap::from_iter((period.index(first)..=period.index(last)).map(|at| (at, Counts::default())));
        for (day, counts) in &self.0 {
            periods.get_mut(&period.index(*day)).into_iter().for_each(|own| own.add(*counts));
        }
        Some((period, periods.into_iter().map(|(index, counts)| (period.label(index), counts)).collect()))
    }

    /// Renders a chart of all the dated documents, and one for each of `names`. Without dates it renders nothing.
    pub fn render(&self, names: &[&str]) -> Markup {
        let Some((period, periods)) = self.periods() else { return html! {} };
        let all = periods.iter().map(|(label, counts)| Bar {
            label,
            value: counts.documents as f64,
            detail: HumanCount(counts.documents).to_string(),
            is_pale: false,
        });
        let shares = |rank: usize| {
            Vec::from_iter(periods.iter().map(|(label, Counts { documents, naming })| Bar {
                label,
                value: 100.0 * naming[rank] as f64 / (*documents).max(1) as f64,
                detail: format!("{} of {}", HumanCount(naming[rank]), HumanCount(*documents)),
                is_pale: *documents < FEW_DOCUMENTS,
            }))
        };
        html! {
            figure {
                figcaption { "Over time: the share of each " (period.name()) "'s documents" }
                div class="charts" {
                    (chart("All documents", &Vec::from_iter(all), ""))
                    @for (rank, name) in names.iter().enumerate() { (chart(name, &shares(rank), "%")) }
                }
                p class="note" {
                    "Each chart has its own scale. A pale bar rests on fewer than " (FEW_DOCUMENTS)
                    " documents, and may be cut off. Undated documents and the rare dates at either end are left out."
                }
            }
        }
    }
}

struct Bar<'a> {
    label: &'a str,
    value: f64,
    /// The browser shows this when the pointer rests on the bar.
    detail: String,
    is_pale: bool,
}

/// Draws `bars`, of which there is at least one. The solid ones set the scale.
fn chart(title: &str, bars: &[Bar], unit: &str) -> Markup {
    let highest = |is_pale| bars.iter().filter(|bar| bar.is_pale == is_pale).fold(0.0, |top, bar| bar.value.max(top));
    let top = if highest(false) > 0.0 { highest(false) } else { highest(true) }.ceil().max(1.0);
    let (step, number) = (230.0 / bars.len() as f64, |value: f64| format!("{value:.1}"));
    html! {
        div {
            h3 { (title) }
            svg viewBox="0 0 300 110" role="img" aria-label=(title) {
                @for (at, bar) in bars.iter().enumerate() {
                    @let height = 80.0 * (bar.value / top).min(1.0);
                    rect.pale[bar.is_pale] x=(number(61.0 + step * at as f64)) y=(number(90.0 - height))
                        width=(number(step * 0.85)) height=(number(height)) {
                        title { (bar.label) ": " (bar.detail) }
                    }
                }
                path d="M60 10V90H290" {}
                text x="55" y="14" { (HumanCount(top as u64).to_string()) (unit) }
                text x="55" y="93" { "0" }
                text class="first" x="60" y="105" { (bars[0].label) }
                @if bars.len() > 1 { text x="290" y="105" { (bars[bars.len() - 1].label) } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_have_no_gaps_and_a_stray_date_does_not_stretch_them() {
        let mut trend = Trend::default();
        for (date, documents) in [("1970-01-01", 1), ("2023-11-30", 150), ("2024-01-01", 250), ("9999-12-31", 9)] {
            let time = date.parse::<NaiveDate>().unwrap().and_hms_opt(0, 0, 0).unwrap().and_utc().timestamp_millis();
            (0..documents).for_each(|at| trend.add(time, [at % 10 == 0; TRENDS]));
        }
        let (_, periods) = trend.periods().unwrap();
        let found = Vec::from_iter(periods.iter().map(|(label, own)| (label.as_str(), own.naming[0], own.documents)));
        assert_eq!(found, [("2023-11", 15, 150), ("2023-12", 0, 0), ("2024-01", 25, 250)]);
    }
}
