//! A character n-gram is packed into one number.

pub const ORDER: usize = 6;
const SYMBOL_BITS: usize = 21;

/// A character's code point plus one, or one of the marks. It is never zero, so an n-gram needs no length.
pub type Symbol = u32;
pub const BEGIN: Symbol = char::MAX as u32 + 2;
pub const END: Symbol = BEGIN + 1;
pub const UNKNOWN: Symbol = BEGIN + 2;

/// Returns the symbols that a model predicts for a word.
pub fn symbols(word: &str) -> impl Iterator<Item = Symbol> {
    word.chars().map(|character| u32::from(character) + 1).chain([END])
}

/// A packed n-gram. The last symbol is in the lowest bits, so n-grams of one context sort together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gram(u128);

impl Gram {
    pub const EMPTY: Gram = Gram(0);

    pub fn of(symbol: Symbol) -> Self {
        Gram(symbol.into())
    }

    pub fn order(self) -> usize {
        ((u128::BITS - self.0.leading_zeros()) as usize).div_ceil(SYMBOL_BITS)
    }

    /// Appends `symbol`, and drops the first symbol if the n-gram is full.
    pub fn then(self, symbol: Symbol) -> Self {
        Gram(self.last(ORDER - 1).0 << SYMBOL_BITS | u128::from(symbol))
    }

    pub fn last(self, symbols: usize) -> Self {
        Gram(self.0 & ((1 << (symbols * SYMBOL_BITS)) - 1))
    }

    /// Returns the n-gram without its last symbol.
    pub fn context(self) -> Self {
        Gram(self.0 >> SYMBOL_BITS)
    }

    /// Returns the n-gram without its first symbol.
    pub fn suffix(self) -> Self {
        self.last(self.order().saturating_sub(1))
    }

    pub fn symbols(self) -> impl Iterator<Item = Symbol> {
        (0..self.order()).rev().map(move |place| Gram(self.0 >> (place * SYMBOL_BITS)).last(1).0 as Symbol)
    }

    pub fn bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }
}
