//! Pieces of the page. Every text passes through [`escaped`].

use crate::job::seed;

pub fn escaped(text: &str) -> String {
    quick_xml::escape::escape(text).into_owned()
}

/// `content` is HTML.
pub fn figure(caption: &str, content: &str) -> String {
    format!("<figure><figcaption>{}</figcaption>{content}</figure>\n", escaped(caption))
}

pub fn table<T: AsRef<str>>(heads: &[T], rows: impl Iterator<Item = impl AsRef<[String]>>) -> String {
    fn row(cell: &str, texts: &[impl AsRef<str>]) -> String {
        let cells: String = texts.iter().map(|text| format!("<{cell}>{}</{cell}>", escaped(text.as_ref()))).collect();
        format!("<tr>{cells}</tr>")
    }
    let head = if heads.iter().all(|head| head.as_ref().is_empty()) { String::new() } else { row("th", heads) };
    format!("<table>{head}{}</table>", rows.map(|texts| row("td", texts.as_ref())).collect::<String>())
}

/// A mention in its type's colour, with that type's name after it.
pub fn mention(text: &str, kind: &str) -> String {
    let hue = seed::derive(0, kind, 0) % 360;
    format!("<mark style=\"--hue:{hue}\" data-type=\"{}\">{}</mark>", escaped(kind), escaped(text))
}
