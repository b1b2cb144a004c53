//! Cuts a text such as `numpy==1.26.4` or `iOS7` where its version starts.

use super::table;

const JOINTS: [char; 14] = [' ', '-', '_', '/', ':', '@', '=', '<', '>', '~', '^', '!', '(', '\''];

#[derive(Clone, Copy, Debug)]
pub struct Versioned<'t> {
    pub stem: &'t str,
    /// What stands between the stem and the version, such as `==`.
    pub joint: &'t str,
    version: &'t str,
}

impl<'t> Versioned<'t> {
    /// Yields each way to read the text as a stem and a version, the shortest stem first.
    pub fn readings(text: &'t str) -> impl Iterator<Item = Self> {
        let starts = text.match_indices(|letter: char| letter.is_ascii_digit() || letter == 'v' || letter == 'V');
        starts.filter_map(|(at, _)| {
            let (before, version) = text.split_at(at);
            let stem = before.trim_end_matches(JOINTS);
            let joint = &before[stem.len()..];
            // The extras of `celery[redis]==5.2` are no part of its name.
            let stem = stem.strip_suffix(']').and_then(|stem| stem.split('[').next()).unwrap_or(stem);
            Some(Versioned { stem, joint, version }).filter(|own| is_version(version) && own.is_plausible())
        })
    }

    fn is_plausible(&self) -> bool {
        if !self.joint.is_empty() || self.stem.is_empty() {
            return !self.stem.is_empty();
        }
        // `python3-pip` is a package, `R2` a word and `TS2322` an error, but `C99` and `VS2019` are versions.
        let digits = self.version.trim_start_matches(['v', 'V']).bytes().take_while(u8::is_ascii_digit).count();
        let is_year = self.version.starts_with("20") || self.version.starts_with("19");
        !self.stem.ends_with(|last: char| last == '.' || last.is_ascii_digit())
            && (self.dots() > 0 || !self.version.contains(['-', '_']) && (digits < 4 || is_year))
            && (self.stem.len() > 1 || self.dots() > 0 || self.stem == "C" && digits == 2)
    }

    /// Counts the dots between the version's first numbers.
    pub fn dots(&self) -> usize {
        let mut parts = self.version.trim_start_matches(['v', 'V']).split('.');
        let is_number = |part: &&str| part.starts_with(|first: char| first.is_ascii_digit() || "x*".contains(first));
        parts.next();
        parts.take_while(is_number).count()
    }

    /// Returns whether it is written as a package manager takes it. An address such as `root@10.0.0.1` is not.
    pub fn is_pin(&self) -> bool {
        match self.joint {
            "==" | "===" | ">=" | "<=" | "~=" => self.dots() > 0,
            joint => joint.starts_with('@') && self.dots() < 3,
        }
    }

    /// Returns whether it can only be a package's pin, even if the name is unknown. `ratio>=0.5` is a comparison.
    pub fn pins_any_name(&self) -> bool {
        let is_part = |letter: char| letter.is_ascii_alphanumeric() || "@/-_".contains(letter);
        let is_package = self.stem.len() > 2
            && self.stem.starts_with(|first: char| first.is_ascii_alphabetic() || first == '@')
            && self.stem.chars().all(is_part)
            && !self.stem.to_ascii_lowercase().contains("version");
        let may_be_variable =
            || self.joint.contains(['<', '>']) || self.stem.contains('_') || table::is_ordinary(self.stem);
        self.is_pin() && is_package && (self.dots() > 1 || self.dots() == 1 && !may_be_variable())
    }
}

/// Returns whether a word is a version, such as `10`, `v2.1`, `11g` or `3.9-slim`.
pub fn is_version(word: &str) -> bool {
    let number = word.strip_prefix(['v', 'V']).unwrap_or(word);
    let rest = number.trim_start_matches(|letter: char| letter.is_ascii_digit());
    rest.len() < number.len()
        && rest.chars().take_while(char::is_ascii_alphabetic).count() < 2
        && rest.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-_+*,<>=!~)".contains(letter))
}
