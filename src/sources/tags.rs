//! Reads a row's tags, as lists and as the ways in which tools write a list into one cell.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Returns the tags in `value`, or `None` if it is no list of tags. A tag may hold spaces.
pub fn tags_in(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(name_of).collect(),
        Value::String(text) => split(text.trim()),
        other => Some(vec![name_of(other)?]),
    }
}

/// GitHub's API, among others, gives each label as an object with a `name`.
fn name_of(tag: &Value) -> Option<String> {
    match tag.get("name").unwrap_or(tag) {
        Value::String(name) => Some(name.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn split(text: &str) -> Option<Vec<String>> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let (quoted, bare) = (r#"'([^']*)'|"([^"]*)""#, r#"([^,\s'"][^,]*)"#);
        ["<([^<>]*)>".to_owned(), format!(r#"['"]name['"]:\s*(?:{quoted})"#), format!("{quoted}|{bare}")]
            .map(|pattern| Regex::new(&pattern).expect("the pattern is valid"))
    });
    let [angled, named, listed] = &*PATTERNS;
    let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    let found = |pattern: &Regex, text| trimmed(pattern.captures_iter(text).map(|found| found.extract::<1>().1[0]));
    match inside('[', ']').or(inside('{', '}')) {
        Some(_) if let Ok(value) = serde_json::from_str::<Vec<Value>>(text) => tags_in(&value.into()),
        // Python prints a list of dictionaries in this way.
        Some(items) if items.starts_with('{') => Some(found(named, items)).filter(|tags| !tags.is_empty()),
        Some(items) => Some(found(listed, items)),
        None if inside('<', '>').is_some() => Some(found(angled, text)),
        None if text.contains('|') => Some(trimmed(text.split('|'))),
        None => Some(trimmed(text.split([',', ';']))),
    }
}

fn trimmed<'a>(tags: impl Iterator<Item = &'a str>) -> Vec<String> {
    tags.map(str::trim).filter(|tag| !tag.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_has_many_spellings() {
        let spellings = json!([
            ["c++", "help wanted"],
            [{"id": 1, "name": "c++"}, null, {"name": "help wanted"}],
            "<c++><help wanted>",
            "|c++|help wanted|",
            "c++, help wanted",
            "c++;help wanted",
            "[\"c++\", \"help wanted\"]",
            "['c++', 'help wanted']",
            "['c++' 'help wanted']",
            "[c++, help wanted]",
            "{c++,\"help wanted\"}",
            "[{'id': 1, 'name': 'c++'}, {'name': 'help wanted'}]",
        ]);
        for value in spellings.as_array().unwrap() {
            assert_eq!(tags_in(value).unwrap(), ["c++", "help wanted"], "{value}");
        }
        assert_eq!(tags_in(&json!("[]")), Some(Vec::new()));
        for value in [json!(true), json!([{"id": 1}]), json!([["a"]]), json!("[{'id': 1}]")] {
            assert_eq!(tags_in(&value), None, "{value}");
        }
    }
}
