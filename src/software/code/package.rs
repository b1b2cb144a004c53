//! A package is a name in a code block, perhaps with a version.

use std::borrow::Cow;

use super::words::{FILE_EXTENSIONS, PLACEHOLDERS};
use crate::software::Names;
use crate::software::versions::{Number, is_among};

#[derive(Clone, Copy, Debug)]
pub struct Package<'a> {
    /// This is a slice of the block's code.
    pub text: &'a str,
    /// The part of `text` that people call it by, such as the `gin` of `github.com/gin-gonic/gin`.
    pub short: &'a str,
    /// The whole path of an import that `text` is the start of. It may be empty.
    pub path: &'a str,
    /// The group of a Maven artifact, or `python` for a module that Python imports. It may be empty.
    pub group: &'a str,
    pub version: Option<&'a str>,
    /// Whether it is a module of a language's standard library.
    pub is_standard: bool,
}

impl<'a> Package<'a> {
    pub fn new(text: &'a str) -> Self {
        Package { text, short: text, path: "", group: "", version: None, is_standard: false }
    }

    /// Takes the version from a constraint such as `^1.2` or `>=1.2,<2`. An upper bound or an exclusion gives none.
    pub fn with(self, constraint: &'a str) -> Self {
        let bound = constraint.split(',').map(str::trim).find(|own| !own.starts_with(['<', '!'])).unwrap_or("");
        let version = Number::read(bound.trim_start_matches(['=', '>', '~', '^', '@', ':', '(', '[', ' ']));
        Package { version: version.map(|number| number.bare), ..self }
    }

    /// Reads `numpy`, `celery[redis]>=5.2`, `@angular/core@^17` or the like. A path or an address is no package.
    pub fn from_spec(spec: &'a str) -> Option<Self> {
        let scope = usize::from(spec.starts_with('@'));
        let is_name = |own: char| own.is_ascii_alphanumeric() || "._-+/".contains(own);
        let (name, rest) = spec.split_at(spec[scope..].find(|own| !is_name(own)).map_or(spec.len(), |at| at + scope));
        let rest = if rest.starts_with('[') { rest.split_once(']')?.1 } else { rest }.trim_start();
        let is_package = name[scope..].starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.contains(|own: char| own.is_ascii_alphabetic())
            && !name.ends_with(['/', '.', '-'])
            && !name.rsplit_once('.').is_some_and(|(_, extension)| is_among(FILE_EXTENSIONS, extension))
            && (rest.is_empty() || rest.starts_with(['=', '<', '>', '~', '!', '@', ':', ';', '(']))
            && !rest.strip_prefix('=').is_some_and(|value| value.starts_with(char::is_alphabetic))
            && !rest.starts_with(":/")
            && !rest.starts_with(":\\");
        is_package.then(|| Package::new(name).with(rest))
    }

    /// Narrows a Go package's path to its module, which is a repository on the common hosts.
    pub fn go_module(path: &'a str) -> Option<Self> {
        let (host, rest) = path.split_once('/').filter(|(host, _)| host.contains('.') && !host.starts_with('.'))?;
        let has_owners = is_among("github.com gitlab.com bitbucket.org codeberg.org golang.org", host);
        let owner = if has_owners { rest.split_once('/')?.0.len() + 1 } else { 0 };
        let short = rest[owner..].split('/').next().filter(|short| !short.is_empty())?;
        let text = &path[..host.len() + 1 + owner + short.len()];
        // The module `golang.org/x/net` is not called `net`.
        Some(Package { short: if host == "golang.org" { text } else { short }, ..Package::new(text) })
    }

    /// Returns whether the name stands for the writer's own code, as `myapp` and `com.example` do.
    pub fn is_placeholder(&self) -> bool {
        let is_own = |part: &str| {
            let rest = ["my", "My", "your", "Your", "some"].iter().find_map(|owner| part.strip_prefix(owner));
            is_among(PLACEHOLDERS, part)
                || rest.is_some_and(|rest| !rest.starts_with(['s', 'S']) && rest != "py" && rest != "batis")
        };
        let is_example = |part: &str| is_among("example mycompany company yourcompany acme foo REDACTED", part);
        let owner = self.text.split('/').next().unwrap_or_default();
        !self.is_standard && (is_own(self.text) || is_own(owner) || self.text.split(['.', '/']).any(is_example))
    }

    pub fn is_number(&self) -> bool {
        Number::read(self.text).is_some_and(|number| number.length == self.text.len() && number.bare.contains('.'))
    }

    /// Returns the canonical name and its type. A standard module has none, unless it is a toolkit such as Swing.
    pub fn name(&self, names: &'a Names) -> Option<(Cow<'a, str>, &'a str)> {
        let full = match self.group {
            "" => Cow::Borrowed(self.path),
            group => format!("{group}:{}", self.text).into(),
        };
        if let Some(name) = names.of_full_spelling(self.text, &full) {
            return Some(name);
        }
        let is_short_listed = !names.lists_package(self.text) && names.lists_package(self.short);
        (!self.is_standard).then(|| names.of_package(if is_short_listed { self.short } else { self.text }))
    }
}
