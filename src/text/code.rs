//! Holds the code of a field's snippets, and remembers where each part of it came from.

use std::ops::Range;

use super::Snippet;
use super::origins::Origins;

#[derive(Clone, Debug, Default)]
pub struct Code {
    /// The snippets' code and language names.
    pub text: String,
    pub origins: Origins,
}

impl Code {
    /// Adds a part of the source as it stands. `source` is its place in code points.
    pub fn copy(&mut self, mut text: &str, Range { mut start, end }: Range<u32>) {
        while !text.is_empty() {
            let is_ascii = (end - start) as usize == text.len();
            let ascii = if is_ascii { text.len() } else { text.bytes().take_while(u8::is_ascii).count() };
            let (length, points) = if ascii > 0 { (ascii, ascii as u32) } else { (text.ceil_char_boundary(1), 1) };
            self.origins.push(self.text.len(), start..start + points, ascii > 0);
            self.text.push_str(&text[..length]);
            (text, start) = (&text[length..], start + points);
        }
    }

    /// Adds `text` in place of the code points `source`.
    pub fn decoded(&mut self, text: &str, source: Range<u32>) {
        for character in text.chars() {
            self.origins.push(self.text.len(), source.clone(), false);
            self.text.push(character);
        }
    }

    /// Ends the snippet that began at byte `start`, without the blank lines around it. Returns `None` if it is blank.
    pub fn end_snippet(&mut self, start: usize, language: Option<&str>) -> Option<Snippet> {
        let text = self.text[start..].trim_end();
        let end = start + text.len();
        let code = end - text.trim_start_matches(['\r', '\n']).len()..end;
        self.truncate(end);
        (!code.is_empty()).then(|| Snippet { code, language: language.map(|name| self.keep(name)) })
    }

    /// Adds a text that has no place in the source, and returns its bytes.
    pub fn keep(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    pub fn truncate(&mut self, length: usize) {
        self.text.truncate(length);
        self.origins.truncate(length);
    }
}
