//! One of N equal parts of a stage's work.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };

    /// Whether this shard does the `unit`th unit of work. Units are dealt in turn.
    pub fn takes(self, unit: u64) -> bool {
        unit % u64::from(self.count) == u64::from(self.index)
    }

    pub(super) fn label(self) -> String {
        format!("{:05}-of-{:05}", self.index, self.count)
    }

    /// How the name of each file that this shard writes must start.
    pub fn file_prefix(self) -> String {
        format!("part-{}-", self.label())
    }

    /// The shard that wrote the file `name`, and what follows its prefix there.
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
