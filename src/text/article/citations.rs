//! Writes the text around citation markers, so that none sticks to a name and none leaves its punctuation behind.

use std::ops::Range;

use super::markers::{self, Marker};
use super::nodes::{Node, Tag};
use super::roles::{INLINE, Role};
use super::{BYTES_IN_REACH, NODES_IN_REACH, Walker};
use crate::text::html::Element;

/// Two markers of one group have at most this many nodes between them.
const NODES_BETWEEN_MARKERS: usize = 10;

impl<'a: 'r, 'r> Walker<'a, 'r, '_> {
    /// Reads the text node at `at`.
    pub(super) fn text(&mut self, mut bytes: Range<usize>, at: usize) {
        bytes.start += self.close_gap(&self.source[bytes.clone()]);
        if self.source[bytes.clone()].ends_with('[') && self.opens_citation(at + 1) {
            self.reader.text(bytes.start..bytes.end - 1);
            self.set_bracket_apart();
            bytes.start = bytes.end - 1;
        }
        self.reader.text(bytes);
    }

    /// Reads the node at `at`, which is a reference to the character `text`.
    pub(super) fn reference(&mut self, text: &str, bytes: Range<usize>, at: usize) {
        if text == "[" && self.opens_citation(at + 1) {
            self.set_bracket_apart();
        }
        if self.close_gap(text) == 0 {
            self.reader.reference(text, bytes);
        }
    }

    /// Tidies the prose if a marker was left out just before `text`. Returns how many bytes of `text` to skip.
    fn close_gap(&mut self, text: &str) -> usize {
        if !std::mem::take(&mut self.follows_marker) {
            return 0;
        }
        if text.starts_with(char::is_alphanumeric) {
            self.reader.element(Element::Separate, true);
        }
        let (before, after) = markers::leftovers(self.reader.prose.tail(BYTES_IN_REACH), text);
        self.reader.prose.retract(before);
        after
    }

    /// Keeps the bracket of `ImageJ[12]` from sticking to the name.
    fn set_bracket_apart(&mut self) {
        if !self.reader.prose.tail(4).ends_with(['(', '-', '–']) {
            self.reader.element(Element::Separate, true);
        }
    }

    /// Returns whether a citation opens at `at`, or just inside italics or the like that do.
    fn opens_citation(&self, at: usize) -> bool {
        let mut roles = (at..at + NODES_BETWEEN_MARKERS).map(|at| self.role_at(at));
        roles.find(|role| !matches!(role, Some(INLINE | Role::Superscript))) == Some(Some(Role::Citation))
    }

    pub(super) fn judge_marker(&self, tag: Tag, role: Role, at: usize) -> Marker {
        let (text, before) = (self.opening(at + 1..tag.close), self.reader.prose.tail(BYTES_IN_REACH));
        let mut around = self.open.iter().rev().take(NODES_BETWEEN_MARKERS);
        if role == Role::Superscript && around.any(|frame| frame.role == Role::Citation) {
            // The citation around it was judged by the same text, and stays.
            return Marker::Attached;
        }
        let mut inside = (at..tag.close).take(NODES_IN_REACH);
        if role == Role::Citation || inside.any(|at| self.role_at(at) == Some(Role::Citation)) {
            return markers::citation(&text, before);
        }
        if self.follows_marker && markers::is_separator(&text) {
            return Marker::Dropped;
        }
        markers::superscript(&text, before, self.text_at(tag.close + 1), self.reader.prose.place.cell.is_some())
    }

    /// Leaves out the commas and dashes from `at` on if another marker that is left out follows them. Returns `at`.
    pub(super) fn drop_markers(&mut self, at: usize) -> usize {
        self.follows_marker = true;
        let is_between = |at: &usize| matches!(self.role_at(*at), None | Some(INLINE));
        let next = at + (at..self.nodes.len()).take(NODES_BETWEEN_MARKERS).take_while(is_between).count();
        if let (Some(role), Some(Node::Open(tag))) = (self.role_at(next), self.nodes.get(next)) {
            let between = self.opening(at..next);
            let is_joined = match role {
                Role::Citation => markers::is_separator(between.strip_suffix("and").unwrap_or(&between)),
                // A raised number before a capital is an isotope's.
                Role::Superscript => {
                    markers::is_separator(&between) && !self.text_at(tag.close + 1).starts_with(char::is_uppercase)
                }
                _ => false,
            };
            if is_joined && matches!(self.judge_marker(*tag, role, next), Marker::Dropped) {
                self.silent_until = next;
            }
        }
        at
    }
}
