//! Pieces of the page. Every text passes through [`escaped`].

use crate::job::seed;

pub fn escaped(text: &str) -> String {
    quick_xml::escape::escape(text).into_owned()
}

/// `content` is HTML.
pub fn figure(caption: &str, content: &str) -> String {
    format!("<figure><figcaption>{}</figcaption>{content}</figure>\n", escaped(caption))
}

pub fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let row = |cell: &str, texts: [&str; N]| {
        format!("<tr>{}</tr>", texts.map(|text| format!("<{cell}>{}</{cell}>", escaped(text))).concat())
    };
    let head = if heads.concat().is_empty() { String::new() } else { row("th", heads) };
    let rows: String = rows.map(|texts| row("td", texts.each_ref().map(String::as_str))).collect();
    format!("<table>{head}{rows}</table>")
}

/// A mention in its type's colour, with that type's name after it.
pub fn mention(text: &str, kind: &str) -> String {
    let hue = seed::derive(0, kind, 0) % 360;
    format!("<mark style=\"--hue:{hue}\" data-type=\"{}\">{}</mark>", escaped(kind), escaped(text))
}
