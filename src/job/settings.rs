//! Settings from TOML and `--set`, and errors that name the nearest known key.

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn parse(toml_text: &str) -> Result<Value> {
    Ok(to_json(toml::Value::Table(toml_text.parse()?)))
}

fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
        scalar => serde_json::json!(scalar),
    }
}

/// Applies one `KEY=VALUE`. A value that is not TOML is a string, and an empty one restores the key's default.
pub fn assign(settings: &mut Value, assignment: &str) -> Result<()> {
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
        _ => table.insert(last.to_owned(), text.parse().map_or_else(|_| text.into(), to_json)),
    };
    Ok(())
}

/// Reads typed settings from the table at `section`, which is empty for the top level.
pub fn typed<T: DeserializeOwned>(section: &str, table: &Value) -> Result<T> {
    serde_path_to_error::deserialize(table).map_err(|error| {
        let path = error.path().iter().map(ToString::to_string);
        let key = std::iter::once(section.to_owned()).chain(path).filter(|name| !name.is_empty()).collect::<Vec<_>>();
        let (key, cause) = (key.join("."), error.inner().to_string());
        // serde tells the known keys only in its message: "unknown field `a`, expected one of `b`, `c`".
        let quoted: Vec<&str> = cause.split('`').skip(1).step_by(2).collect();
        match quoted.split_first() {
            Some((unknown, known)) if cause.starts_with("unknown field") => match nearest(unknown, known) {
                Some(nearest) => anyhow!("unknown key {key}; the nearest known one is {nearest}"),
                None => anyhow!("unknown key {key}; {section} has no settings"),
            },
            _ => anyhow!("key {key}: {cause}"),
        }
    })
}

pub fn nearest<'a>(unknown: &str, known: &[&'a str]) -> Option<&'a str> {
    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), name);
    known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// A number of bytes such as `512M`, `4G` or `1.5GB`, in powers of 1,024.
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
