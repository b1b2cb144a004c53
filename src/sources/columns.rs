//! Which columns of a table hold its texts and its ids.

use std::borrow::Cow;

use serde::Serialize;

use super::document::{Document, Field};
use super::dump::FIELD_NAMES;
use crate::text::Markup;

const USUAL_TEXT: &str = "text";
/// Columns of Stack Exchange's exports, in lower case and without underscores. Beside them a body is HTML.
const EXPORT_COLUMNS: [&str; 4] = ["posttypeid", "acceptedanswerid", "owneruserid", "answercount"];

/// What the user says of an input that is not a dump. The rest follows from the columns' names.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Columns {
    pub texts: Vec<String>,
    pub id: Option<String>,
    pub markup: Option<Markup>,
}

/// Places among a table's columns.
pub(super) struct Choice {
    pub id: Option<usize>,
    /// The last is the main text.
    pub texts: Vec<TextColumn>,
}

pub(super) struct TextColumn {
    pub place: usize,
    name: String,
    markup: Markup,
}

impl Columns {
    /// The names that fields can get, besides those of a dump's. A text file's field has the first.
    pub fn field_names(&self) -> Vec<&str> {
        if self.texts.is_empty() { vec![USUAL_TEXT] } else { self.texts.iter().map(|name| as_column(name)).collect() }
    }

    /// The error lists the columns.
    pub(super) fn choose(&self, names: &[impl AsRef<str>]) -> Result<Choice, String> {
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let lacking = |what: String, flag| {
            let shown: Vec<_> = names.iter().take(40).map(|name| format!("{name:.40}")).collect();
            format!("there is no {what} among {shown:?}; choose one with {flag}")
        };
        let find = |name: &str, flag| place_of(name, &names, flag);
        let require = |name: &str, flag| find(name, flag)?.ok_or_else(|| lacking(format!("column {name:?}"), flag));
        let id = match &self.id {
            Some(name) => Some(require(name, "--id-column")?),
            None => find("id", "--id-column")?.or(find("doc_id", "--id-column")?),
        };
        let ([title, body], flag) = (FIELD_NAMES, "--text-column");
        let wanted = match () {
            _ if !self.texts.is_empty() => self.texts.iter().map(String::as_str).collect(),
            _ if find(USUAL_TEXT, flag)?.is_some() => vec![USUAL_TEXT],
            _ if find(body, flag)?.is_some() => find(title, flag)?.map(|_| title).into_iter().chain([body]).collect(),
            _ => return Err(lacking(format!("column {USUAL_TEXT:?} or {body:?}"), flag)),
        };
        let is_export =
            || names.iter().any(|name| EXPORT_COLUMNS.contains(&&*name.trim().replace('_', "").to_lowercase()));
        let markup_of = |name: &str| match self.markup {
            _ if wanted.len() > 1 && name.eq_ignore_ascii_case(title) => Markup::None,
            Some(markup) => markup,
            None if !name.eq_ignore_ascii_case(body) => Markup::None,
            None if is_export() => Markup::Html,
            None => Markup::Markdown,
        };
        let column = |name: &&str| {
            Ok(TextColumn { place: require(name, flag)?, name: as_column(name).to_owned(), markup: markup_of(name) })
        };
        Ok(Choice { id, texts: wanted.iter().map(column).collect::<Result<_, String>>()? })
    }
}

/// `title` and `body` are spelled as the documents table's columns are.
fn as_column(name: &str) -> &str {
    FIELD_NAMES.into_iter().find(|own| own.eq_ignore_ascii_case(name)).unwrap_or(name)
}

/// The column `name`, or else the only one that differs from it in letter case and outer spaces alone.
fn place_of(name: &str, names: &[&str], flag: &str) -> Result<Option<usize>, String> {
    let places = |fits: &dyn Fn(&str) -> bool| Vec::from_iter((0..names.len()).filter(|at| fits(names[*at])));
    match (&places(&|own| own == name)[..], &places(&|own| own.trim().eq_ignore_ascii_case(name))[..]) {
        ([only], _) | ([], [only]) => Ok(Some(*only)),
        (_, []) => Ok(None),
        (_, several) => {
            Err(format!("{} columns are named {name:?}; rename one, or spell one out with {flag}", several.len()))
        }
    }
}

impl Choice {
    /// `number` stands in for an id that is null or empty.
    pub fn document(
        &self,
        id: Option<String>,
        number: u64,
        mut text_at: impl FnMut(usize) -> Result<Option<String>, String>,
    ) -> Result<Document<'static>, String> {
        let mut document = Document::named(id.filter(|id| !id.is_empty()).unwrap_or_else(|| number.to_string()));
        for TextColumn { place, name, markup } in &self.texts {
            let text = text_at(*place).map_err(|fault| format!("{name:?} {fault}"))?;
            document.lack = lack_of(text.as_deref());
            document.fields.extend(text.map(|text| Field {
                name: Cow::Owned(name.clone()),
                text: text.into(),
                markup: *markup,
            }));
        }
        Ok(document)
    }
}

pub(super) fn lack_of(text: Option<&str>) -> Option<&'static str> {
    text.map_or(Some("null_texts"), |text| text.trim().is_empty().then_some("empty_texts"))
}

/// From 2^53 on, a float has lost digits of the id. pandas makes floats of the ids in a column with a null.
pub(super) fn id_of_float(id: f64) -> Result<String, String> {
    let fault = || "the id is neither a string nor a 64-bit number; store it as a string".to_owned();
    (id.abs() < 9e15).then(|| id.to_string()).ok_or_else(fault)
}
