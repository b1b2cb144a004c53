//! Reads the imports of Python, JavaScript, Rust, Go, Java and the languages that write them alike.

use foldhash::HashSet;

use super::words::{
    GO_PACKAGES, HASKELL_ROOTS, JVM_ROOTS, NAMESPACES, NODE_MODULES, PYTHON_MODULES, R_PACKAGES, RUST_CRATES,
};
use super::{Package, first_group, jvm, pattern};
use crate::software::versions::is_among;

pattern!(
    DOTTED,
    r"^[ \t]*(?:\w*>+ *|\.\.\. +|In \[\d+\]: *)?(?:",
    r"from +([A-Za-z_][\w.]*) +import[ (*]|",
    r"import +(?:static +|qualified +)?([A-Za-z_][\w.]*(?: +as +\w+)?(?: *, *[A-Za-z_][\w.]*(?: +as +\w+)?)*)",
    r"(?:\*|\{[\w, =>]*\})?[ \t]*(?:$|;|#|//))"
);
pattern!(OWN_PACKAGE, r"^[ \t]*package +(\w+(?:\.\w+)?)");
pattern!(
    QUOTED,
    r#"(?:(?:^|[;>])[ \t]*(?:import\b[\w \t,*${}]*|export\b[\w \t,*${}]*\bfrom *|[\w \t,]*\} *from *)"#,
    r#"|\b(?:require|import) *\( *)['"]([\w@][\w@./:-]*)['"]"#
);
pattern!(GO_GROUP, r#"^[ \t]*import *\(((?:\s*(?:(?:[\w.]+ +)?"[\w./~-]+"|//(?u:.*)))+)"#);
pattern!(GO_PATH, r#"^[ \t]*(?:[\w.]+ +)?"([\w./~-]+)""#);
pattern!(
    RUST,
    r"^[ \t]*(?:#\[\w+\] *)?(?:pub(?:\(\w+\))? +)?",
    r"(?:use +(?:::)?([a-z_][a-z\d_]*)::|extern +crate +(\w+)(?: +as +\w+)?;)"
);
pattern!(RUST_MODULE, r"\bmod +(\w+) *[;{]");
pattern!(R, r#"^[ \t>]*(?:library *\( *['"]?([A-Za-z][\w.]*)['"]? *[,)]|require\(([A-Za-z][\w.]*)\) *$)"#);

pub fn read<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    if code.contains("import") {
        dotted(code, packages);
        let paths = GO_GROUP.captures_iter(code).flat_map(|group| GO_PATH.captures_iter(first_group(&group)));
        packages.extend(paths.filter_map(|path| go(first_group(&path))));
    }
    packages.extend(QUOTED.captures_iter(code).filter_map(|found| quoted(first_group(&found), &found[0])));
    rust(code, packages);
    packages.extend(R.captures_iter(code).map(|found| among(R_PACKAGES, first_group(&found))));
}

fn among<'a>(standard: &str, name: &'a str) -> Package<'a> {
    Package { is_standard: is_among(standard, name), ..Package::new(name) }
}

fn root(path: &str, separator: char) -> &str {
    path.split(separator).next().unwrap_or(path)
}

/// Returns the `java.util` of `java.util.List`.
fn first_two(path: &str) -> &str {
    path.match_indices('.').nth(1).map_or(path, |(dot, _)| &path[..dot])
}

/// Reads `import a.b as c, d` and `from a.b import c`, and Java's `import a.b.C;`.
fn dotted<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    let own = OWN_PACKAGE.captures(code).map(|found| first_group(&found));
    for found in DOTTED.captures_iter(code) {
        // A traceback quotes the lines of other people's files.
        let before = code[..found.get_match().start()].trim_end();
        if before.rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with("File \"")) {
            continue;
        }
        for path in first_group(&found).split(',').map(|item| root(item.trim_start(), ' ').trim_end_matches('.')) {
            let first = root(path, '.');
            if own.and_then(|own| path.strip_prefix(own)).is_some_and(|rest| rest.starts_with('.')) {
                continue;
            }
            if first.len() < path.len() && is_among(JVM_ROOTS, first) {
                packages.push(Package { is_standard: true, path, ..Package::new(first_two(path)) });
            } else if jvm::starts_with_domain(path) {
                packages.extend(jvm::library(path));
            } else if first.len() < path.len() && is_among(NAMESPACES, first) {
                packages.push(Package { path, ..Package::new(first_two(path)) });
            } else if !HASKELL_ROOTS.split(' ').any(|root| root == first) {
                packages.push(Package { group: "python", ..among(PYTHON_MODULES, first) });
            }
        }
    }
}

/// Reads the quoted path of an import in JavaScript, Dart or Go.
fn quoted<'a>(path: &'a str, statement: &str) -> Option<Package<'a>> {
    let is_go = statement.ends_with('"') && !statement.contains("from") && !statement.contains('(');
    if let Some(package) = go(path).filter(|_| is_go) {
        return Some(package);
    }
    let (scheme, path) = path.split_once(':').unwrap_or(("", path));
    let scope = if path.starts_with('@') { path.find('/').filter(|&slash| slash > 1)? + 1 } else { 0 };
    let name = &path[..scope + root(&path[scope..], '/').len()];
    match scheme {
        "node" | "dart" if !name.is_empty() => Some(Package { is_standard: true, ..Package::new(name) }),
        "" if is_among(NODE_MODULES, name) => Some(among(NODE_MODULES, name)),
        // Dart imports the files beside it by their bare names, and so do style sheets.
        "" | "package" | "npm" if ![".dart", ".css", ".scss"].iter().any(|ending| name.ends_with(ending)) => {
            Package::from_spec(name)
        }
        _ => None,
    }
}

fn go(path: &str) -> Option<Package<'_>> {
    let is_standard = is_among(GO_PACKAGES, root(path, '/'));
    if is_standard { Some(Package { is_standard, ..Package::new(path) }) } else { Package::go_module(path) }
}

fn rust<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    let mut crates = RUST.captures_iter(code).map(|found| first_group(&found)).peekable();
    if crates.peek().is_some() {
        let modules: HashSet<&str> = RUST_MODULE.captures_iter(code).map(|found| first_group(&found)).collect();
        let crates = crates.filter(|name| !modules.contains(name) && !is_among("crate self super", name));
        packages.extend(crates.map(|name| among(RUST_CRATES, name)));
    }
}
