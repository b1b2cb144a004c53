//! Decodes XML attribute values. Unlike a conforming parser, it accepts the control characters that dumps refer to.

use std::borrow::Cow;

use memchr::{memchr_iter, memchr3};

/// Replaces each reference by its character. Anything that is not a reference stays as it is.
pub fn unescape(value: Cow<str>) -> Cow<str> {
    // XML reads a literal line break or tab in a value as one space.
    let value = match memchr3(b'\n', b'\r', b'\t', value.as_bytes()) {
        Some(_) => value.replace("\r\n", " ").replace(['\n', '\r', '\t'], " ").into(),
        None => value,
    };
    let (mut text, mut copied) = (String::new(), 0);
    for at in memchr_iter(b'&', value.as_bytes()) {
        if at >= copied
            && let Some((character, length)) = reference(&value.as_bytes()[at..])
        {
            if copied == 0 {
                text.reserve(value.len());
            }
            text.push_str(&value[copied..at]);
            text.push(character);
            copied = at + length;
        }
    }
    if copied == 0 { value } else { (text + &value[copied..]).into() }
}

/// Returns the character and the length of the reference that starts `bytes`.
#[inline]
fn reference(bytes: &[u8]) -> Option<(char, usize)> {
    Some(match bytes {
        [_, b'l', b't', b';', ..] => ('<', 4),
        [_, b'g', b't', b';', ..] => ('>', 4),
        [_, b'#', b'x', b'A', b';', ..] => ('\n', 5),
        [_, b'q', b'u', b'o', b't', b';', ..] => ('"', 6),
        [_, b'a', b'm', b'p', b';', ..] => ('&', 5),
        [_, b'a', b'p', b'o', b's', b';', ..] => ('\'', 6),
        _ => match number(bytes)? {
            // Writers that think in UTF-16 refer to each half of a surrogate pair.
            (high @ 0xD800..0xDC00, length) if let Some((low @ 0xDC00..0xE000, more)) = number(&bytes[length..]) => {
                (char::from_u32(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00))?, length + more)
            }
            (code, length) => (char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), length),
        },
    })
}

/// Returns the code and the length of the numeric reference that starts `bytes`.
fn number(bytes: &[u8]) -> Option<(u32, usize)> {
    let (radix, start) = match bytes {
        [b'&', b'#', b'x', ..] => (16, 3),
        [b'&', b'#', ..] => (10, 2),
        _ => return None,
    };
    let digits = bytes[start..].iter().map_while(|&byte| char::from(byte).to_digit(radix));
    let (code, end) =
        digits.fold((0u32, start), |(code, end), digit| (code.saturating_mul(radix).saturating_add(digit), end + 1));
    (end > start && bytes.get(end) == Some(&b';')).then_some((code, end + 1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn references_are_decoded_once() {
        for (value, text) in [
            ("&lt;a&gt; &amp;lt; &quot;&apos;&#xA;&#233;", "<a> &lt; \"'\né"),
            ("&#x0E;&#x00;", "\u{e}\0"),
            ("&#xD83D;&#xDE42; &#xD83D; &#99999999999;", "🙂 \u{fffd} \u{fffd}"),
            ("a && b &nbsp; &#; &#x1 &", "a && b &nbsp; &#; &#x1 &"),
            ("a\r\nb\tc&#xD;&#xA;", "a b c\r\n"),
        ] {
            assert_eq!(unescape(value.into()), text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_undoes_escaping(text in "[&<>\"'#x;A1ltampé🙂 ]{0,40}") {
            prop_assert_eq!(unescape(quick_xml::escape::escape(text.as_str())), text.as_str());
        }

        #[test]
        fn it_never_lengthens_a_value(value in "(&|&#|&#x|&#xD800;|;|1|é|lt){0,20}") {
            prop_assert!(unescape(value.as_str().into()).len() <= value.len());
        }
    }
}
