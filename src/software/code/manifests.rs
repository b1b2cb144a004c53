//! Reads package.json, go.mod, the TOML of Cargo, Poetry and Pipenv, and the like.

use super::{Package, pattern};
use crate::software::versions::{Form, Number, is_among};

pattern!(JSON, r#""([\w@./-]+)"\s*:\s*(?:"((?u:[^"\n]*))"|\{)|\}"#);
pattern!(JSON_SIGN, r#"[dD]ependencies"|"require|": *"[\^~>=]*\d+\.[\dx]"#);
pattern!(SECTION, r#"^\[+([\w.'"()=, -]+)\]+[ \t]*(?:#|$)"#);
pattern!(ENTRY, r#"^"?([A-Za-z][\w-]*)"?(\.workspace)? *= *(?:['"]([\w.*^~<>=!, +-]*)['"][ \t]*(?:#|$)|(\{)|true)"#);
pattern!(INLINE_VERSION, r#"[{, ]version *= *['"]([\w.*^~<>=!, +-]*)"#);
pattern!(TOML_SIGN, r#"^[ \t]*(?:\[[\w.'"()=, -]*(?:dependencies|packages)|[\w-]+ *= *(?:\{|"[\^~=>]*\d+\.))"#);
pattern!(GO_MOD, r"^[ \t]*(?:require +)?([a-z][\w.-]*\.[a-z]+/[\w./~-]+) +(v\d[\w.+-]*)[ \t]*(?://|$)");
pattern!(
    ONE_LINE,
    // These are pubspec.yaml, a Gemfile or a Podfile, and a .NET project.
    r#"^[ \t]*([a-z][a-z\d_]*): +['"]?(\^\d+\.\d[\w.+-]*)"#,
    r#"|^[ \t]*(?:gem|pod) +['"]([\w.-]+)['"]((?:, *['"][~>= ]*\d[\w.]*)?)"#,
    r#"|<PackageReference +Include="([\w.-]+)"((?: +Version="[\w.*-]+)?)"#
);

pub fn read<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    if JSON_SIGN.is_match(code) {
        json(code, packages);
    }
    if TOML_SIGN.is_match(code) {
        toml(code, packages);
    }
    let modules = GO_MOD.captures_iter(code).map(|found| found.extract().1);
    packages.extend(modules.filter_map(|[path, version]| Some(Package::go_module(path)?.with(version))));
    for [name, rest] in ONE_LINE.captures_iter(code).map(|found| found.extract().1).filter(|[name, _]| *name != "sdk") {
        packages.push(Package::new(name).with(rest.rsplit(['"', '\'']).next().unwrap_or(rest)));
    }
}

/// Returns whether a key outside any list of dependencies can be a package, unlike `version` or `apiVersion`.
fn can_be_package(key: &str) -> bool {
    let is_setting = ["version", "_ver", "date", "address"].iter().any(|word| key.contains(word));
    key.len() > 1
        && !key.contains(char::is_uppercase)
        && !is_setting
        && !is_among("id ip host value number tag ver release edition from to min max price amount rate", key)
}

fn json<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    let mut in_dependencies = false;
    for found in JSON.captures_iter(code) {
        let key = found.get(1).map_or("", |key| key.as_str());
        let Some(value) = found.get(2).map(|value| value.as_str()) else {
            in_dependencies =
                key.to_ascii_lowercase().ends_with("dependencies") || is_among("require require-dev", key);
            continue;
        };
        let range = value.trim_start_matches(['^', '~', '>', '=']);
        let is_range = Number::read(range).is_some_and(|number| {
            let is_version = number.form == Form::Version && number.bare.matches('.').count() != 3;
            number.length == range.len() && !number.is_something_else() && (is_version || range.len() < value.len())
        });
        let is_local = ["file:", "link:", "workspace:"].iter().any(|scheme| value.starts_with(scheme));
        if in_dependencies && !is_local || is_range && can_be_package(key) {
            packages.extend(Package::from_spec(key).map(|package| package.with(value)));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    /// The block is a fragment, with no header so far.
    Unknown,
    Dependencies,
    /// This is a table such as `[dependencies.serde]`, whose package is the last one found.
    Dependency,
    Other,
}

fn toml<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    let lines = || code.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '.']));
    // Among other code, `rate = "1.5"` is an assignment.
    let is_all_toml = lines().all(|line| ENTRY.is_match(line) || SECTION.is_match(line));
    let mut section = Section::Unknown;
    for line in lines() {
        if let Some(header) = SECTION.captures(line).map(|found| super::first_group(&found)) {
            let is_list = |name: &str| name.ends_with("dependencies") || is_among("packages dev-packages", name);
            section = match header.rsplit_once('.') {
                _ if is_list(header) && !header.ends_with("optional-dependencies") => Section::Dependencies,
                Some((list, name)) if is_list(list) && !name.is_empty() => {
                    packages.push(Package::new(name));
                    Section::Dependency
                }
                _ => Section::Other,
            };
        } else if let Some(entry) = ENTRY.captures(line) {
            let (name, is_table) = (super::first_group(&entry), entry.get(4).is_some());
            let inline = INLINE_VERSION.captures(line).filter(|_| is_table).and_then(|found| found.get(1));
            let constraint = entry.get(3).or(inline).map_or("", |own| own.as_str());
            let package = Package::new(name).with(constraint);
            let is_dotted = package.version.is_some_and(|version| version.contains('.'));
            match section {
                Section::Dependencies if !is_table || inline.is_some() || !line.contains("path") => {
                    packages.push(package)
                }
                Section::Dependency if name == "version" => {
                    let last = packages.pop();
                    packages.extend(last.map(|package| package.with(constraint)));
                }
                Section::Unknown if can_be_package(name) && (inline.is_some() || is_all_toml && is_dotted) => {
                    packages.push(package);
                }
                _ => {}
            }
        }
    }
}
