//! Reads a version number, such as `v2.0.0-rc.1`, from the start of a text.

/// These may follow a number, each with digits of its own, as in `1.0-beta2` or `2.3.4.RELEASE`.
const QUALIFIERS: &str = "alpha beta rc dev pre preview post snapshot release final ga nightly insider insiders canary \
    next experimental ce ee esr";
/// These need digits after them, as in `4.0a1`, `8u231` or `2.5.1+cu124`.
const SHORT_QUALIFIERS: &str = "a b c m p r u f h sp cu ubuntu";
/// No version is longer, and the limit keeps a run of digits and dots from being read many times.
const LONGEST: usize = 64;

/// How surely a number is a version, by its form alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// `8` may count anything.
    Integer,
    /// `3.8` may be a measure.
    Decimal,
    /// `3.8.1`, `v3` and `3.x` are nothing else.
    Version,
}

#[derive(Clone, Copy, Debug)]
pub struct Number<'a> {
    /// The version without its `v`.
    pub bare: &'a str,
    /// The bytes that were read, with the `v`.
    pub length: usize,
    pub form: Form,
}

impl<'a> Number<'a> {
    pub fn read(text: &'a str) -> Option<Self> {
        let prefix = match text.as_bytes() {
            [b'v' | b'V', b'.', ..] => 2,
            [b'v' | b'V', ..] => 1,
            _ => 0,
        };
        let bytes = &text.as_bytes()[prefix..text.len().min(prefix + LONGEST)];
        let (core, parts) = dotted(bytes)?;
        let end = core + suffix(&bytes[..core], &bytes[core..], parts);
        if text.as_bytes().get(prefix + end).is_some_and(u8::is_ascii_alphanumeric) {
            return None;
        }
        let bare = &text[prefix..prefix + end];
        let form = match parts {
            _ if prefix > 0 || parts > 2 || bare.ends_with(['x', 'X', '*']) => Form::Version,
            2 if end > core => Form::Version,
            2 => Form::Decimal,
            _ => Form::Integer,
        };
        Some(Number { bare, length: prefix + end, form })
    }

    /// Returns the value of the leading digits.
    pub fn major(&self) -> u32 {
        self.bare[..digits(self.bare.as_bytes())].parse().unwrap_or(u32::MAX)
    }

    /// Returns whether the number is more likely an address of a local network, a date or a long fraction.
    pub fn is_something_else(&self) -> bool {
        let parts: Vec<&str> = self.bare.split('.').collect();
        match parts[..] {
            ["0", "0", "0", "0"] | ["192", "168", _, _] => true,
            ["10" | "127" | "172" | "255", _, _, _] => parts.iter().all(|own| own.parse::<u8>().is_ok()),
            [day, month, year] => day.len() == 2 && month.len() == 2 && year.len() == 4 && year.starts_with("20"),
            [_, fraction] => digits(fraction.as_bytes()) > 4,
            [whole] => whole.starts_with('0') || whole.matches('-').count() > 1,
            _ => false,
        }
    }
}

/// Returns whether `word` is one of the words of `list`, in any case.
pub fn is_among(list: &str, word: &str) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|own| own.eq_ignore_ascii_case(word.as_bytes()))
}

fn digits(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// Returns the length of the numbers and wildcards with dots between them, and their count.
fn dotted(bytes: &[u8]) -> Option<(usize, usize)> {
    let (mut end, mut parts) = (digits(bytes), 1);
    while end > 0 && bytes.get(end) == Some(&b'.') {
        let length = match &bytes[end + 1..] {
            [b'x' | b'X' | b'*', rest @ ..] if !rest.first().is_some_and(u8::is_ascii_alphanumeric) => 1,
            rest => digits(rest),
        };
        if length == 0 {
            break;
        }
        (end, parts) = (end + 1 + length, parts + 1);
    }
    (end > 0).then_some((end, parts))
}

/// Returns the length of the pre-release and the build that start `rest`. A platform, as in `3.9-slim`, is neither.
fn suffix(core: &[u8], rest: &[u8], parts: usize) -> usize {
    let mut end = 0;
    loop {
        let separator = usize::from(matches!(rest.get(end), Some(b'-' | b'+' | b'_' | b'.' | b'~')));
        let after = &rest[end + separator..];
        let part = &after[..after.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count()];
        let belongs = match part {
            [] => false,
            // These are OpenSSL's `1.1.1k` and Oracle's `11g`.
            [letter @ b'a'..=b'z'] if end + separator == 0 => parts > 2 || parts == 1 && b"cgi".contains(letter),
            // The second number of `3.8-3.10` ends a range.
            [b'0'..=b'9', ..] if after.get(part.len()) == Some(&b'.') && end == 0 && part == &core[..digits(core)] => {
                false
            }
            [b'0'..=b'9', ..] => !part.ends_with(b"bit"),
            _ => is_qualifier(part),
        };
        if !belongs {
            return end;
        }
        end += separator + part.len();
    }
}

fn is_qualifier(part: &[u8]) -> bool {
    let letters = part.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    let word = str::from_utf8(&part[..letters]).unwrap_or_default();
    let is_commit = part.len() > 6 && part[1..].iter().all(u8::is_ascii_hexdigit);
    is_commit || is_among(QUALIFIERS, word) || letters < part.len() && is_among(SHORT_QUALIFIERS, word)
}
