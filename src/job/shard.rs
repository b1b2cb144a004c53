//! A shard is one of N equal parts of a stage's work.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };

    /// Returns whether this shard does the unit of work numbered `unit`. Units are assigned round-robin.
    pub fn takes(self, unit: u64) -> bool {
        unit % u64::from(self.count) == u64::from(self.index)
    }

    pub(super) fn label(self) -> String {
        format!("{:05}-of-{:05}", self.index, self.count)
    }

    /// Returns the prefix that the name of each of this shard's files must have.
    pub fn file_prefix(self) -> String {
        format!("part-{}-", self.label())
    }

    /// Returns the shard that wrote the file `name`, and the rest of the name after its prefix.
    pub fn of_file(name: &str) -> Option<(Shard, &str)> {
        let (index, rest) = name.strip_prefix("part-")?.split_once("-of-")?;
        let (count, rest) = rest.split_once('-')?;
        Some((format!("{index}/{count}").parse().ok()?, rest))
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        match parsed {
            Some((index, count)) if index < count => Ok(Shard { index, count }),
            _ => Err("write it as I/N with I from 0 to N-1, such as 0/4".to_owned()),
        }
    }
}
