//! The types of names, and what a tagger's own types say of a mention.

use crate::text::Style;

pub const TYPES: [&str; 6] = ["Application", "Library", "Language", "Operating_System", "Website", "Device"];

/// A type with one of these last words is software, in any tagger of posts.
const SOFTWARE_WORDS: [&str; 22] = [
    "api",
    "app",
    "application",
    "database",
    "environment",
    "framework",
    "lang",
    "language",
    "lib",
    "library",
    "os",
    "package",
    "platform",
    "plugin",
    "product",
    "program",
    "service",
    "software",
    "system",
    "tech",
    "technology",
    "tool",
];
const APPLICATION_WORDS: [&str; 8] = ["app", "cli", "desktop", "editor", "ide", "server", "studio", "tool"];
const LIBRARY_ENDINGS: [&str; 10] = ["api", "core", "framework", "js", "kit", "lib", "library", "net", "sdk", "ui"];

/// What a tagger's type says of a mention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Software,
    /// A device or a website has a name only if the table knows it.
    Product,
    /// A variable, a file or the like may still be a name that means nothing else.
    Other,
    /// The type rules out a name, as it does for the `windows` of a user interface.
    Never,
}

impl Role {
    pub fn of(kind: &str, style: Style) -> Role {
        if style == Style::Papers {
            let software_kind = kind.split('_').next().unwrap_or_default();
            let is_software = software_kind == "OperatingSystem" || is_software_type(software_kind);
            return if is_software || software_kind == "ProgrammingEnvironment" { Role::Software } else { Role::Never };
        }
        match kind {
            "User_Interface_Element" => Role::Never,
            _ if kind.eq_ignore_ascii_case("Website") || kind.eq_ignore_ascii_case("Device") => Role::Product,
            _ if is_software_type(kind) => Role::Software,
            _ => Role::Other,
        }
    }

    /// Returns whether the tagger says that the mention is a name.
    pub fn is_name(self) -> bool {
        matches!(self, Role::Software | Role::Product)
    }
}

fn is_software_type(kind: &str) -> bool {
    let kind = kind.to_ascii_lowercase();
    let last = kind.trim_end_matches("_name").rsplit(['_', '-', ' ']).next().unwrap_or_default();
    SOFTWARE_WORDS.iter().any(|word| last == *word || word.len() > 5 && last.ends_with(word))
}

/// Returns the `type` of a mention that the tagger missed.
pub fn kind_of(name_type: &str, style: Style) -> &str {
    match (style, name_type) {
        (Style::Papers, "Library") => "PlugIn_Mention",
        (Style::Papers, "Language") => "ProgrammingEnvironment_Mention",
        (Style::Papers, "Operating_System") => "OperatingSystem_Mention",
        (Style::Papers, _) => "Application_Mention",
        _ => name_type,
    }
}

/// Guesses a type from the spelling alone, so that a name has the same one in every document.
pub fn guess(name: &str) -> &'static str {
    let lower = name.to_ascii_lowercase();
    let last = lower.rsplit([' ', '-']).next().unwrap_or_default();
    if is_domain(name) {
        "Website"
    } else if name.ends_with("OS") && name.contains(char::is_lowercase) || name.ends_with(" Linux") {
        "Operating_System"
    } else if APPLICATION_WORDS.contains(&last) && last.len() < name.len() {
        "Application"
    } else if !name.starts_with(char::is_uppercase)
        || name.contains(['.', '_', '/', ':'])
        || name.starts_with("Py")
        || LIBRARY_ENDINGS.iter().any(|ending| last.ends_with(ending))
    {
        "Library"
    } else {
        "Application"
    }
}

pub fn is_domain(name: &str) -> bool {
    !name.contains([' ', '/']) && [".com", ".org", ".edu", ".gov"].iter().any(|ending| name.ends_with(ending))
}
