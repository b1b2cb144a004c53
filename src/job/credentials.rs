//! Keeps the credentials in URLs out of messages and scripts.

/// Returns `text` with `***` in place of the user and the password of each URL in it.
pub fn redact(text: &str) -> String {
    let hide = |rest: &str| {
        let address = rest.split(|letter: char| letter.is_whitespace() || letter == '"').next().unwrap_or_default();
        // A password may hold a slash or an at sign, and a path may hold an at sign too.
        let authority = address.split('/').next().unwrap_or_default();
        match if authority.contains(':') { address } else { authority }.rfind('@') {
            Some(at) => format!("***{}", &rest[at..]),
            None => rest.to_owned(),
        }
    };
    let mut pieces = text.split("://");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |shown, rest| shown + "://" + &hide(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_of_a_password_goes_and_nothing_else() {
        for secret in ["ann:pw", "token", "ann:p@w", "ann:p/w#1?'", "ann@example.org:pw", ":pw"] {
            let text = format!("{{a='http://h:1/x',b='ftp://{secret}@host/dumps'}} for @fetch");
            assert_eq!(redact(&text), "{a='http://h:1/x',b='ftp://***@host/dumps'} for @fetch");
        }
        assert_eq!(redact("https://host/name@1.0/a"), "https://host/name@1.0/a");
    }
}
