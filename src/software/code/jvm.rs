//! Reads the dependencies of Maven, Gradle and sbt, and tells a Java package's library.

use super::{Package, pattern};
use crate::software::versions::is_among;

/// The name after one of these in `org.NAME` is a project of its own.
const FOUNDATIONS: &str = "apache eclipse jetbrains jboss codehaus openqa mozilla glassfish ops4j github";

pattern!(
    POM,
    r"<(/?)(groupId|artifactId|version|dependency|plugin|parent|exclusion|project|modelVersion)\b",
    r">?\s*([\w.\[(,-]*)"
);
pattern!(
    GRADLE,
    r#"\b(?:\w*(?:[iI]mplementation|[cC]ompile|[rR]untime|Processor)(?:Only)?"#,
    r#"|api|classpath|kapt|ksp|provided|platform)"#,
    r#"[ \t(]+(?:['"](?P<g1>[\w.-]+):(?P<a1>[\w.-]+)(?::(?P<v1>[\w.+-]*)|['"])"#,
    r#"|group *[:=] *['"](?P<g2>[\w.-]+)['"], *name *[:=] *['"](?P<a2>[\w.-]+)['"]"#,
    r#"(?:, *version *[:=] *['"](?P<v2>[\w.+-]+))?)"#,
    r#"|"(?P<g3>[\w.-]+)" *%{1,3} *"(?P<a3>[\w.-]+)" *% *"?(?P<v3>[\w.+-]+)"#,
    r#"|\bid[ (]+['"](?P<a4>[\w.-]+)['"]\)? +version[ (]+['"](?P<v4>[\w.+-]+)"#
);

pub fn read<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    if code.contains("<artifactId>") {
        pom(code, packages);
    }
    for found in GRADLE.captures_iter(code) {
        let group = |names: &[&str]| names.iter().find_map(|name| found.name(name)).map_or("", |own| own.as_str());
        let package = artifact(group(&["g1", "g2", "g3"]), group(&["a1", "a2", "a3", "a4"]));
        packages.extend(package.map(|package| package.with(group(&["v1", "v2", "v3", "v4"]))));
    }
}

/// Returns the artifact, unless its group is a stand-in such as `com.example`.
fn artifact<'a>(group: &'a str, name: &'a str) -> Option<Package<'a>> {
    (!Package::new(group).is_placeholder()).then_some(Package { group, ..Package::new(name) })
}

/// Takes each artifact but the project's own and those that it excludes.
fn pom<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    let mut is_wanted = !code.contains("<modelVersion") && !code.contains("<packaging");
    let (mut group, mut awaits_version) = ("", false);
    for found in POM.captures_iter(code) {
        let (_, [slash, element, value]) = found.extract();
        match (slash, element) {
            ("", "groupId") => group = value,
            ("", "artifactId") => {
                let is_named = value.starts_with(|first: char| first.is_ascii_alphanumeric());
                let package = artifact(std::mem::take(&mut group), value).filter(|_| is_wanted && is_named);
                awaits_version = package.is_some();
                packages.extend(package);
            }
            ("", "version") if std::mem::take(&mut awaits_version) => {
                let last = packages.pop();
                packages.extend(last.map(|package| package.with(value)));
            }
            (_, "groupId" | "artifactId" | "version") => {}
            _ => {
                is_wanted = slash.is_empty() && is_among("dependency plugin parent", element);
                (group, awaits_version) = ("", false);
            }
        }
    }
}

pub fn starts_with_domain(path: &str) -> bool {
    path.split_once('.')
        .is_some_and(|(root, _)| is_among("com org net io edu dev de fr ch nl me it uk ru cn info", root))
}

/// Narrows `org.apache.spark.sql.Row` to `org.apache.spark`, and `org.junit.Test` to `org.junit`.
pub fn library(path: &str) -> Option<Package<'_>> {
    let parts: Vec<&str> = path.split('.').take_while(|part| part.starts_with(char::is_lowercase)).take(3).collect();
    let count = match parts[..] {
        ["com", "sun", _] => return Some(Package { is_standard: true, ..Package::new(&path[.."com.sun".len()]) }),
        ["com", _, _] => 3,
        [_, owner, _] if is_among(FOUNDATIONS, owner) => 3,
        [_, _, ..] => 2,
        _ => return None,
    };
    let text = &path[..parts[..count].iter().map(|part| part.len() + 1).sum::<usize>() - 1];
    // A company's `com.shop.markdown` is not Markdown.
    let is_product = parts[0] != "com" || is_among("google squareup fasterxml facebook", parts[1]);
    Some(Package { short: if is_product { parts[count - 1] } else { text }, path, ..Package::new(text) })
}
