//! Reads Python's requirements: requirements.txt, environment.yml, the lists of setup.py and pyproject.toml, and the
//! tables that `pip list` and `conda list` print.

use super::{Package, first_group, pattern};
use crate::software::versions::{Form, Number};

pattern!(
    PINNED,
    r#"^[ \t]*(- +)?['"]?(?:[\w-]+::)?([A-Za-z][\w.-]*)(?:\[[\w, -]+\])?( ?(?:===?|[~><!]=|=|<|>) ?)(\d[\w.*+!-]*)"#,
    r#"((?: ?, ?[<>!=~]+ ?[\w.*]+)*)(?:=[\w.]+)?['"]?,?[ \t]*(?:$|#|; *(?:python|sys|platform|os)_|\\)"#
);
pattern!(BARE, r"^[ \t]*(- +)?(?:[\w-]+::)?([A-Za-z][\w.-]*(?:\[[\w, -]+\])?)[ \t]*(?:#|$)");
pattern!(
    LIST,
    r#"\b(?:install_requires|setup_requires|tests_require|dependencies|requires) *= *\["#,
    r#"((?:\s*(?:"(?u:[^"\n]*)"|'(?u:[^'\n]*)'|,|#(?u:.*)))+)"#
);
pattern!(GROUPS, r"^\[(?:project\.optional-dependencies|dependency-groups)\][ \t]*", r"((?:[\r\n]+(?u:[^\[\r\n].*))+)");
pattern!(STRING, r#""((?u:[^"\n]*))"|'((?u:[^'\n]*))'|#(?u:.*)"#);
pattern!(TABLE, r"^[ \t]*(?:Package|# Name) +Version\b");
pattern!(ROW, r"^[ \t]*([A-Za-z_][\w.-]*) +(\d[\w.+!-]*)");

pub fn read<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    lines(code, packages);
    for list in LIST.captures_iter(code).chain(GROUPS.captures_iter(code)) {
        let specs = STRING.captures_iter(first_group(&list)).map(|found| first_group(&found));
        packages.extend(specs.filter_map(Package::from_spec).filter(|package| !package.text.contains('/')));
    }
    if TABLE.is_match(code) {
        tables(code, packages);
    }
}

fn tables<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    let mut lines = code.lines();
    while lines.any(|line| TABLE.is_match(line)) {
        let rows =
            lines.by_ref().filter(|line| !line.trim_start().starts_with("--")).map_while(|own| ROW.captures(own));
        packages.extend(rows.map(|row| row.extract().1).map(|[name, version]| Package::new(name).with(version)));
    }
}

/// Reads the lines that hold one requirement each. `flask` and `six>1.9` count only in a run with a surer line.
fn lines<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    if !PINNED.is_match(code) && !code.contains("channels:") {
        return;
    }
    let (mut run, mut is_sure, mut in_channels) = (Vec::new(), false, false);
    for line in code.lines().map(str::trim).chain([":"]) {
        if let Some((package, is_plain)) = pinned(line) {
            run.push(package);
            is_sure |= is_plain;
        } else if let Some(found) = BARE.captures(line) {
            run.extend(found.get(2).filter(|_| !in_channels).and_then(|name| Package::from_spec(name.as_str())));
        } else if !line.starts_with(['#', '-']) || line.starts_with("- ") && line != "- pip:" {
            packages.extend(run.drain(..).filter(|_| is_sure));
            is_sure = line == "dependencies:" && in_channels;
            in_channels = line == "channels:";
        }
    }
}

/// Returns the line's requirement, and whether it cannot be a comparison or an assignment.
fn pinned(line: &str) -> Option<(Package<'_>, bool)> {
    let found = PINNED.captures(line)?;
    let (name, operator) = (found.get(2)?.as_str(), found.get(3)?);
    let constraint = &line[operator.start()..found.get(5)?.end()];
    let number = Number::read(&found[4]).filter(|number| !number.is_something_else())?;
    let is_conda = found.get(1).is_some() && !name.contains(char::is_uppercase) && !name.contains("version");
    let is_plain = match operator.as_str() {
        "=" if is_conda => number.form == Form::Version || name == "python",
        "=" | " = " | " =" | "= " => return None,
        "==" | "~=" => number.form > Form::Integer && name.len() > 2,
        _ => number.form == Form::Version,
    };
    let package = Package::from_spec(name).filter(|_| !name.to_ascii_lowercase().ends_with("version"))?;
    Some((package.with(constraint), is_plain))
}
