//! Recognizes the marks with which people lay out a line by hand.

use crate::text::Block;

const BULLETS: [char; 8] = ['-', '*', '+', '•', '◦', '▪', '●', '·'];

/// Returns whether the line opens like `[x]` or `- [ ]`.
pub fn is_checkbox(line: &str) -> bool {
    let rest = line.strip_prefix(BULLETS).map_or(line, str::trim_start);
    let is_ticked = |tick: &&str| rest.strip_prefix(tick).is_some_and(|label| label.starts_with(' '));
    rest.starts_with('[') && ["[ ]", "[x]", "[X]", "[ x]", "[x ]", "[ x ]", "[ X]", "[X ]"].iter().any(is_ticked)
        || rest.starts_with(['☐', '☑', '☒'])
}

/// Returns whether the line opens like `- `, `1. ` or `2) `.
pub fn is_item(line: &str) -> bool {
    let rest = match line.bytes().take_while(u8::is_ascii_digit).count() {
        0 => line.strip_prefix(BULLETS),
        digits @ 1..=2 => line[digits..].strip_prefix(['.', ')']),
        _ => None,
    };
    rest.is_some_and(|rest| rest.starts_with(' '))
}

/// Returns the block that Markdown's marks show in plain text. `next` is the line below.
pub fn block_of_plain(line: &str, next: Option<&str>) -> Option<Block> {
    let is_rule = |line: &str| line.len() >= 3 && line.trim_matches(['=', '-']).is_empty();
    let bold = line.trim_end_matches(':').strip_prefix("**").and_then(|rest| rest.strip_suffix("**"));
    let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
        || bold.is_some_and(|text| !text.contains("**") && !text.contains(": "))
        || next.is_some_and(is_rule) && line.contains(char::is_alphabetic);
    match () {
        _ if is_heading => Some(Block::Heading),
        _ if line.starts_with("> ") || line == ">" => Some(Block::Quote),
        _ if line.starts_with('|') && line.ends_with('|') && line.len() > 2 => Some(Block::Table),
        _ => None,
    }
}
