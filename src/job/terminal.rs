//! Makes text safe for a terminal or a log. File names and labels may hold escape codes, which a terminal would obey.

use std::io::{self, Write};

/// Escapes each control character except tabs and line feeds. The escapes are JSON's, so JSON text stays valid.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter.is_control() && !['\n', '\t'].contains(&letter) {
            true => shown += &format!("\\u{:04x}", u32::from(letter)),
            false => shown.push(letter),
        }
    }
    shown
}

/// Returns a writer to standard output that makes all text [`printable`].
pub fn stdout() -> impl Write {
    Printable(io::stdout())
}

struct Printable(io::Stdout);

impl Write for Printable {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.0.write_all(printable(&String::from_utf8_lossy(text)).as_bytes()).map(|()| text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
