//! Shows progress on standard error: as a bar on a terminal, or as an occasional plain line in a log.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use super::terminal::printable;

const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub struct Progress {
    bar: ProgressBar,
    unit: &'static str,
    last_line: Mutex<Instant>,
}

impl Progress {
    /// Starts to show progress. `unit` is a plural, such as `rows`. Without a `total`, no bar and no time left are
    /// shown.
    pub fn new(name: &str, unit: &'static str, total: Option<u64>) -> Self {
        let bar = ProgressBar::no_length().with_style(style(&format!("{{spinner}} {{human_pos}} {unit}, {{elapsed}}")));
        let bar = bar.with_prefix(printable(name)).with_finish(ProgressFinish::AndClear);
        let progress = Progress { bar, unit, last_line: Mutex::new(Instant::now()) };
        total.inspect(|total| progress.expect(*total));
        progress
    }

    /// Sets the total, which may be an estimate.
    pub fn expect(&self, total: u64) {
        self.bar.set_style(style(&format!("{{bar:24}} {{human_pos}}/{{human_len}} {}, {{eta}} left", self.unit)));
        self.bar.set_length(total);
    }

    /// Starts from work that an earlier run did, without counting it in the rate.
    pub fn resume_at(&self, done: u64) {
        self.bar.set_position(done);
        self.bar.reset_eta();
    }

    /// Moves past work that needs no doing, without counting it in the rate.
    pub fn skip(&self, amount: u64) {
        self.advance(amount);
        self.bar.reset_eta();
    }

    pub fn set_message(&self, message: String) {
        self.bar.set_message(printable(&message));
    }

    pub fn advance(&self, amount: u64) {
        self.bar.inc(amount);
        if self.bar.is_hidden()
            && let Ok(mut last_line) = self.last_line.try_lock()
            && last_line.elapsed() >= LOG_INTERVAL
        {
            *last_line = Instant::now();
            note!("{}", self.log_line());
        }
    }

    fn log_line(&self) -> String {
        let (name, done, unit) = (self.bar.prefix(), HumanCount(self.bar.position()), self.unit);
        let extent = match self.bar.length() {
            Some(total) => format!("{done}/{} {unit}, {} left", HumanCount(total), HumanDuration(self.bar.eta())),
            None => format!("{done} {unit}"),
        };
        format!("{name}: {extent}  {}", self.bar.message()).trim_end().to_owned()
    }

    /// Prints a line that stays, above the bar.
    pub fn note(&self, line: &str) {
        // `suspend` holds the bar's lock, which `prefix` needs too.
        let name = self.bar.prefix();
        self.bar.suspend(|| note!("{name}: {line}"));
    }
}

fn style(middle: &str) -> ProgressStyle {
    ProgressStyle::with_template(&format!("{{prefix:.bold}} {middle} {{wide_msg}}")).expect("the template is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_line_counts_resumed_work_and_ends_with_the_message() {
        let open_ended = Progress::new("corpus", "rows", None);
        open_ended.advance(1200);
        assert_eq!(open_ended.log_line(), "corpus: 1,200 rows");

        let bounded = Progress::new("pretrain", "steps", Some(10));
        bounded.resume_at(6);
        bounded.advance(1);
        bounded.note("a note returns");
        bounded.set_message("loss 2.5".to_owned());
        let line = bounded.log_line();
        assert!(line.starts_with("pretrain: 7/10 steps, ") && line.ends_with(" left  loss 2.5"), "{line}");
    }
}
