//! Which columns of a table hold its texts and its ids.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::Serialize;

use super::details::{DetailColumns, is_null};
use super::document::{Document, Field, Row};
use super::dump::FIELD_NAMES;
use super::fault::RowError;
use super::values::{MOST_EXACT_FLOAT, whole_number};
use crate::text::Markup;

const USUAL_TEXT: &str = "text";
pub(super) const NOT_TEXT: &str = "is not a string; choose the columns with --text-column and --id-column";

/// What the user says of an input that is not a dump. The rest follows from the columns' names.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Columns {
    pub texts: Vec<String>,
    pub id: Option<String>,
    pub markup: Option<Markup>,
}

/// Places among a table's columns.
#[derive(Clone)]
pub(super) struct Choice {
    pub id: Option<usize>,
    pub id_name: Option<String>,
    pub texts: Vec<TextColumn>,
    pub details: DetailColumns,
}

#[derive(Clone)]
pub(super) struct TextColumn {
    pub place: usize,
    pub name: String,
    /// None for a body, whose texts show it.
    markup: Option<Markup>,
    /// A document with none of its main texts is counted.
    is_main: bool,
}

impl Columns {
    /// The names that fields can get, besides those of a dump's. A text file's field has the first.
    pub fn field_names(&self) -> Vec<&str> {
        if self.texts.is_empty() { vec![USUAL_TEXT] } else { self.texts.iter().map(|name| as_column(name)).collect() }
    }

    /// The error lists the columns.
    pub(super) fn choose(&self, names: &[impl AsRef<str>]) -> Result<Choice, RowError> {
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let lacking = |what: String, flag| {
            let shown: Vec<_> = names.iter().take(40).map(|name| format!("{name:.40}")).collect();
            let in_full = format!("there is no {what} among {shown:?}; choose one with {flag}");
            RowError::quoting(format!("there is no {what}; choose one with {flag}"), in_full)
        };
        let find = |name: &str, flag| place_of(name, &names, flag);
        let require = |name: &str, flag| find(name, flag)?.ok_or_else(|| lacking(format!("column {name:?}"), flag));
        let id = match &self.id {
            Some(name) => Some(require(name, "--id-column")?),
            None => find("id", "--id-column")?.or(find("doc_id", "--id-column")?),
        };
        let ([title, body], flag) = (FIELD_NAMES, "--text-column");
        let mut wanted = Vec::from_iter(self.texts.iter().map(String::as_str));
        if self.texts.is_empty() {
            for name in [title, body, USUAL_TEXT] {
                wanted.extend(find(name, flag)?.map(|_| name));
            }
            if wanted.iter().all(|name| *name == title) {
                return Err(lacking(format!("column {USUAL_TEXT:?} or {body:?}"), flag));
            }
        }
        let column = |(at, name): (usize, &&str)| {
            let markup = match self.markup {
                _ if wanted.len() > 1 && name.eq_ignore_ascii_case(title) => Some(Markup::None),
                None if !name.eq_ignore_ascii_case(body) => Some(Markup::None),
                told => told,
            };
            let is_main = at + 1 == wanted.len() || self.texts.is_empty() && *name == body;
            Ok(TextColumn { place: require(name, flag)?, name: as_column(name).to_owned(), markup, is_main })
        };
        let texts = wanted.iter().enumerate().map(column).collect::<Result<_, RowError>>()?;
        let id_name = id.map(|place| names[place].trim().to_owned());
        Ok(Choice { id, id_name, texts, details: DetailColumns::among(&names, id) })
    }
}

/// `title` and `body` are spelled as the documents table's columns are.
fn as_column(name: &str) -> &str {
    FIELD_NAMES.into_iter().find(|own| own.eq_ignore_ascii_case(name)).unwrap_or(name)
}

/// The column `name`, or else the only one that differs from it in letter case and outer spaces alone.
fn place_of(name: &str, names: &[&str], flag: &str) -> Result<Option<usize>, RowError> {
    let places = |fits: &dyn Fn(&str) -> bool| Vec::from_iter((0..names.len()).filter(|at| fits(names[*at])));
    match (&places(&|own| own == name)[..], &places(&|own| own.trim().eq_ignore_ascii_case(name))[..]) {
        ([only], _) | ([], [only]) => Ok(Some(*only)),
        (_, []) => Ok(None),
        (_, several) => {
            Err(format!("{} columns are named {name:?}; rename one, or spell one out with {flag}", several.len())
                .into())
        }
    }
}

impl Choice {
    /// The columns that [`Self::document`] reads, in order.
    pub fn places(&self) -> Vec<usize> {
        let texts = self.texts.iter().map(|text| text.place);
        BTreeSet::from_iter(texts.chain(self.id).chain(self.details.places())).into_iter().collect()
    }

    /// The document in the row of this `number`. `cell` gives the text at a place, and is told if a list will do.
    pub fn document(
        &self,
        number: u64,
        cell: impl Fn(usize, bool) -> Result<Option<String>, &'static str>,
    ) -> Row<'static> {
        let id = self.id.map(|place| cell(place, false).map_err(|fault| format!("the id {fault}"))).transpose()?;
        let mut document = Document::named(match id {
            None => number.to_string(),
            Some(Some(id))
                if self.details.is_export
                    && let Some(whole) = whole_number(&id) =>
            {
                whole.to_string()
            }
            Some(Some(id)) if !(id.is_empty() || self.details.is_export && is_null(&id)) => id,
            // A bare number could be another row's id.
            Some(_) => format!("row-{number}"),
        });
        document.lack = lack_of(None);
        for TextColumn { place, name, markup, is_main } in &self.texts {
            let text =
                cell(*place, false).map_err(|fault| RowError::from(format!("{name:?} {fault}")).of_row(&document.id));
            let Some(text) = text? else { continue };
            if *is_main && document.lack.is_some() {
                document.lack = lack_of(Some(&text));
            }
            if markup.is_none() {
                document.untold_body = Some(document.fields.len());
            }
            let markup = markup.unwrap_or(Markup::Markdown);
            document.fields.push(Field { name: Cow::Owned(name.clone()), text: text.into(), markup });
        }
        self.details.fill(&mut document, |place| cell(place, true));
        Ok(document)
    }
}

pub(super) fn lack_of(text: Option<&str>) -> Option<&'static str> {
    text.map_or(Some("null_texts"), |text| text.trim().is_empty().then_some("empty_texts"))
}

/// pandas makes floats of the ids in a column with a null, and NaN of that null.
pub(super) fn text_of_float(number: f64) -> Result<Option<String>, &'static str> {
    match number.is_finite() {
        true if number.abs() >= MOST_EXACT_FLOAT => Err("is a number that has lost digits; store it as a string"),
        is_finite => Ok(is_finite.then(|| number.to_string())),
    }
}
