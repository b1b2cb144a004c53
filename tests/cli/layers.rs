//! Checks the rules of `docs/architecture.md` on the source text.

use std::collections::BTreeSet;
use std::path::Path;

use stackmill::internals::job::files;

/// Lists the layers from top to bottom.
const LAYERS: [&[&str]; 15] = [
    &["cli"],
    &["api"],
    &["launch", "papers"],
    &["pipeline"],
    &["stages"],
    &["processing", "report"],
    &["software"],
    &["taggers"],
    &["train"],
    &["nn"],
    &["lexical"],
    &["sources"],
    &["tables", "score"],
    &["text"],
    &["job"],
];

struct Source {
    /// This is the module's path from the crate's root.
    module: Vec<String>,
    /// These are the names, `::` and other single marks, without comments.
    tokens: Vec<String>,
}

impl Source {
    fn new(module: &str, code: &str) -> Self {
        let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
        let runs =
            lines.flat_map(|line| line.as_bytes().chunk_by(|a, b| is_name(a) && is_name(b) || [*a, *b] == *b"::"));
        Source {
            module: module.split('/').filter(|name| *name != "mod").map(str::to_owned).collect(),
            tokens: runs.filter(|run| *run != b" ").map(|run| String::from_utf8_lossy(run).into_owned()).collect(),
        }
    }

    /// Returns each path that starts with `crate`, `super` or `std`, with its groups and `super`s resolved.
    fn paths(&self) -> BTreeSet<Vec<String>> {
        let (mut found, mut module) = (BTreeSet::new(), self.module.clone());
        let mut tokens = self.tokens.as_slice();
        while let [first, rest @ ..] = tokens {
            match (first.as_str(), rest) {
                // An inline module holds tests, and comes last.
                ("mod", [name, brace, ..]) if brace == "{" => {
                    module = [&self.module, std::slice::from_ref(name)].concat()
                }
                ("crate" | "super" | "std", [colons, ..]) if colons == "::" => {
                    let start = if first == "super" { module.clone() } else { Vec::new() };
                    tokens = read_paths(tokens, start, &mut found);
                    continue;
                }
                _ => {}
            }
            tokens = rest;
        }
        found
    }
}

/// Reads one path or group that continues `path`, and returns the tokens after it.
fn read_paths<'a>(tokens: &'a [String], mut path: Vec<String>, found: &mut BTreeSet<Vec<String>>) -> &'a [String] {
    let (first, mut rest) = tokens.split_first().unwrap();
    match first.as_str() {
        "{" => {
            while rest[0] != "}" {
                rest = if rest[0] == "," { &rest[1..] } else { read_paths(rest, path.clone(), found) };
            }
            return &rest[1..];
        }
        "super" => drop(path.pop()),
        "crate" => {}
        name => path.push(name.to_owned()),
    }
    if rest.first().is_some_and(|next| next == "::") {
        return read_paths(&rest[1..], path, found);
    }
    found.insert(path);
    rest
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths =
        files::list(&root).unwrap().into_iter().filter(|path| path.extension().is_some_and(|kind| kind == "rs"));
    let in_layers = paths.filter(|path| !["lib.rs", "main.rs"].iter().any(|name| *path == root.join(name)));
    let read = |path: std::path::PathBuf| {
        let module = path.strip_prefix(&root).unwrap().with_extension("");
        Source::new(module.to_str().unwrap(), &files::read_text(&path).unwrap())
    };
    in_layers.map(read).collect()
}

/// Asserts that `is_forbidden` holds of no module and a path that it names.
fn assert_none(is_forbidden: impl Fn(&[String], &[String]) -> bool) {
    let mut offences = Vec::new();
    for source in sources() {
        let forbidden = source.paths().into_iter().filter(|path| is_forbidden(&source.module, path));
        offences.extend(forbidden.map(|path| format!("{} uses {}", source.module.join("::"), path.join("::"))));
    }
    assert!(offences.is_empty(), "{offences:#?}");
}

#[test]
fn paths_are_found_in_groups_expressions_and_through_super() {
    let code = "// crate::no\nuse crate::{a::{b, c}, d};\npub(super) fn f() { super::super::e::g(); }\nmod tests {\nuse super::h;\n}";
    let paths: Vec<_> = Source::new("stages/pack", code).paths().iter().map(|path| path.join("::")).collect();
    assert_eq!(paths, ["a::b", "a::c", "d", "e::g", "stages::pack::h"]);
}

#[test]
fn imports_point_down_the_layers() {
    let depth = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    for source in sources() {
        assert!(depth(&source.module[0]).is_some(), "give {} a layer", source.module[0]);
    }
    assert_none(|module, path| depth(&path[0]).is_some_and(|at| Some(at) < depth(&module[0])));
}

#[test]
fn stages_never_import_each_other() {
    let child = |path: &[String]| path.get(1).filter(|_| path[0] == "stages").cloned();
    let mut stages: BTreeSet<String> = sources().iter().filter_map(|source| child(&source.module)).collect();
    assert!(stages.remove("common") && stages.contains("vocab"));
    assert_none(|module, path| {
        child(module).zip(child(path)).is_some_and(|(own, other)| own != other && stages.contains(&other))
    });
}

#[test]
fn text_does_no_io() {
    let io = ["fs", "io", "net", "env", "process"];
    assert_none(|module, path| {
        module[0] == "text" && (path[0] == "job" || path[0] == "std" && io.contains(&&*path[1]))
    });
    for source in sources().iter().filter(|source| source.module[0] == "text") {
        let prints = |pair: &[String]| ["println", "eprintln", "note"].contains(&pair[0].as_str()) && pair[1] == "!";
        let banned = source.tokens.windows(2).find(|pair| pair[0] == "fs_err" || prints(pair));
        assert_eq!(banned, None, "in {}", source.module.join("::"));
    }
}
