//! Joins each version to its software.

use super::Mention;
use crate::text::Analysis;

/// Sets the version of each of `mentions` that has a name and no version yet. They are in the order of the prose.
pub fn join<'a>(_: &'a Analysis, _: &mut [Mention<'a>]) {}
