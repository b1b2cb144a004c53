//! Reads settings from TOML and `--set`. The error for an unknown key names the nearest known one.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn parse(toml_text: &str) -> Result<Value> {
    Ok(to_json(toml::Value::Table(toml_text.parse()?)))
}

fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        // JSON would turn `nan` and `inf` into null, which reads as a key that is not set.
        toml::Value::Float(number) if !number.is_finite() => number.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
        scalar => serde_json::json!(scalar),
    }
}

/// Applies one `KEY=VALUE`. An empty value restores the key's default. A value that is not TOML is a string, as is
/// any value of one of the `text_keys`: a path may well be named `2024`.
pub fn assign(settings: &mut Value, assignment: &str, text_keys: &[&str]) -> Result<()> {
    let (key, text) = assignment
        .split_once('=')
        .with_context(|| format!("--set {assignment} has no value; write KEY=VALUE, such as pretrain.steps=100"))?;
    let mut names: Vec<&str> = key.trim().split('.').collect();
    let last = names.pop().expect("a split gives at least one part");
    let not_a_table = || format!("--set {key}: that key lies under a value, not under a table");
    let mut table = settings.as_object_mut().with_context(not_a_table)?;
    for name in names {
        table = table.entry(name).or_insert(serde_json::json!({})).as_object_mut().with_context(not_a_table)?;
    }
    match text {
        "" => table.remove(last),
        _ if text_keys.contains(&key.trim()) => table.insert(last.to_owned(), text.into()),
        _ => table.insert(last.to_owned(), text.trim().parse().map_or_else(|_| text.into(), to_json)),
    };
    Ok(())
}

/// Returns `lower` with the keys of `upper` in place of its own, at any depth.
pub fn merge(lower: Value, upper: Value) -> Value {
    let (Value::Object(mut keys), Value::Object(upper_keys)) = (lower, &upper) else { return upper };
    for (key, value) in upper_keys {
        let under = keys.remove(key).unwrap_or_default();
        keys.insert(key.clone(), merge(under, value.clone()));
    }
    keys.into()
}

/// Reads typed settings from the table at `section`, which is empty for the top level.
pub fn typed<T: DeserializeOwned>(section: &str, table: &Value) -> Result<T> {
    // serde would also read a list, taking its items for the settings in their order.
    ensure!(table.is_object(), "key {section} must be a table; write [{section}] above its settings, or {section}.KEY");
    serde_path_to_error::deserialize(table).map_err(|error| {
        let path = error.path().iter().map(ToString::to_string);
        let key = std::iter::once(section.to_owned()).chain(path).filter(|name| !name.is_empty()).collect::<Vec<_>>();
        let (key, cause) = (key.join("."), error.inner().to_string());
        // serde names the known keys only in its message: "unknown field `a`, expected one of `b`, `c`".
        let quoted: Vec<&str> = cause.split('`').skip(1).step_by(2).collect();
        match quoted.split_first() {
            Some((unknown, known)) if cause.starts_with("unknown field") => {
                UnknownKey::new(&key, unknown, known).into()
            }
            _ => anyhow!("key {key}: {cause}"),
        }
    })
}

#[derive(Debug)]
pub struct UnknownKey {
    key: String,
    nearest: Option<String>,
}

impl UnknownKey {
    /// Makes the error for `key`. `name` is its last part, and `known` lists the names that its table takes.
    pub fn new(key: &str, name: &str, known: &[&str]) -> Self {
        UnknownKey { key: key.to_owned(), nearest: nearest(name, known).map(str::to_owned) }
    }
}

impl fmt::Display for UnknownKey {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.nearest {
            Some(nearest) => write!(out, "unknown key {}; the nearest known one is {nearest}", self.key),
            None => write!(out, "unknown key {}; its table has no settings", self.key),
        }
    }
}

impl std::error::Error for UnknownKey {}

/// Returns the `known` name that is most like `unknown`.
pub fn nearest<'a>(unknown: &str, known: &[&'a str]) -> Option<&'a str> {
    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), name);
    known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// Parses a number of bytes such as `512M`, `4G` or `1.5GB`, in powers of 1,024.
///
/// `parse-size` refuses `.5G` and rounds a fraction another way, which would change a recipe's `part_size`.
pub fn parse_bytes(text: &str) -> Result<u64> {
    let upper = text.trim().to_ascii_uppercase();
    let number = upper.trim_end_matches(char::is_alphabetic);
    let power =
        ["", "K", "M", "G", "T"].iter().position(|unit| *unit == upper[number.len()..].trim_end_matches(['I', 'B']));
    match (number.trim().parse::<f64>(), power) {
        (Ok(amount), Some(power)) if amount > 0.0 => Ok((amount * 1024f64.powi(power as i32)) as u64),
        _ => bail!("write a size such as 512M or 4G"),
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, Deserialize, PartialEq)]
    #[serde(default, deny_unknown_fields)]
    struct Training {
        steps: u64,
        rate: Option<f64>,
    }

    fn assigned(assignments: &[&str]) -> Result<Value> {
        let mut settings = parse("seed = 1\n[a]\nuntil = 2018-03-31")?;
        assignments.iter().try_for_each(|assignment| assign(&mut settings, assignment, &["dump"]))?;
        Ok(settings)
    }

    #[test]
    fn an_assignment_is_toml_or_else_text() {
        let settings = assigned(&["seed=", "a.b = 1e-3", "a.c=x=y z", "d.e=[1, true]", "dump=2024"]).unwrap();
        let a = json!({"until": "2018-03-31", "b": 0.001, "c": "x=y z"});
        assert_eq!(settings, json!({"a": a, "d": {"e": [1, true]}, "dump": "2024"}));
        assert!(assigned(&["seed"]).unwrap_err().to_string().contains("write KEY=VALUE"));
        assert!(assigned(&["seed.a=1"]).unwrap_err().to_string().contains("under a value"));
    }

    #[test]
    fn a_bad_setting_is_refused_by_its_key() {
        let read = |text: &str| typed::<Training>("t", &parse(text).unwrap()["t"]).map_err(|error| error.to_string());
        assert_eq!(read("t.steps = 3"), Ok(Training { steps: 3, rate: None }));
        assert_eq!(read("t.Step = 3").unwrap_err(), "unknown key t.Step; the nearest known one is steps");
        for (text, start) in
            [("t.steps = -1", "key t.steps:"), ("t.rate = nan", "key t.rate:"), ("t = [3]", "key t must")]
        {
            assert!(read(text).unwrap_err().starts_with(start), "{text}");
        }
    }

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in [("512", 512), ("2k", 2048), ("1.5GB", 3 << 29), (" 4 MiB", 4 << 20)] {
            assert_eq!(parse_bytes(text).unwrap(), bytes);
        }
        for text in ["", "G", "0", "-1M", "4X", "4é", "1,5G", "nan"] {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
    }
}
