//! Word shapes are encoded as token types, which give an uncased encoder the information that its pieces have lost.

use crate::text::Word;

/// The type of the special pieces, and of the backticks around code.
pub const MARK: u8 = 0;
const CASES: u8 = 4;
/// A piece is a whole word, the first of several, or a later one.
const PLACES: u8 = 3;
pub const TYPES: usize = 1 + 2 * (CASES * PLACES) as usize;

/// Returns the token type of each of a word's `pieces`. `word` is `None` for a code mark.
pub fn of_pieces(word: Option<&Word>, pieces: usize) -> impl Iterator<Item = u8> + use<> {
    let whole = word.map(|word| 1 + PLACES * (letter_case(word.text) + CASES * u8::from(word.in_code)));
    (0..pieces).map(move |at| whole.map_or(MARK, |whole| whole + u8::from(pieces > 1) + u8::from(at > 0)))
}

/// Tells `word`, `Word`, `WORD` and `woRd` apart.
fn letter_case(text: &str) -> u8 {
    let mut letters = text.chars().filter(|letter| letter.is_alphabetic()).map(char::is_uppercase);
    let first = letters.next().unwrap_or_default();
    match letters.fold((false, false), |(upper, lower), is_upper| (upper || is_upper, lower || !is_upper)) {
        (false, _) => u8::from(first),
        (true, false) if first => 2,
        (true, _) => 3,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_case_place_and_markup_has_a_type_of_its_own() {
        assert_eq!(["go", "3.8", "Go", "R", ".NET", "iOS", "NumPy"].map(letter_case), [0, 0, 1, 1, 2, 3, 3]);
        let mut types = BTreeSet::from_iter(of_pieces(None, 2));
        for (text, in_code) in ["a", "Ab", "AB", "aB"].into_iter().flat_map(|text| [(text, false), (text, true)]) {
            types.extend([1, 3].into_iter().flat_map(|pieces| of_pieces(Some(&Word { text, in_code }), pieces)));
        }
        assert!(types.into_iter().eq(0..TYPES as u8));
    }
}
