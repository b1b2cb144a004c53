//! Finds the packages that code blocks import, install or depend on.

use super::{Mention, Names};
use crate::text::Analysis;

pub fn mentions<'a>(_: &'a Analysis, _: &'a Names) -> Vec<Mention<'a>> {
    Vec::new()
}
