//! Decodes an input from the character encoding that a user names.

use std::io::{BufRead, BufReader, Read};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::job::files;

/// A character encoding of the web, such as `windows-1252`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Encoding(&'static encoding_rs::Encoding);

/// Decodes `bytes` into UTF-8. A BOM outranks `encoding`.
pub(super) fn decoded<'a>(bytes: impl Read + 'a, encoding: Option<Encoding>) -> Box<dyn BufRead + 'a> {
    // A decoder of UTF-8 would replace the bytes that must stop the run.
    let Some(Encoding(encoding)) = encoding.filter(|encoding| encoding.0 != encoding_rs::UTF_8) else {
        return Box::new(files::decoded(bytes));
    };
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    Box::new(BufReader::with_capacity(1 << 16, decoder.encoding(Some(encoding)).bom_override(true).build(bytes)))
}

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        // Python spells some with other marks, as in `latin-1` and `euc_kr`.
        let spellings = [name.to_owned(), name.replace('_', "-"), name.replace(['_', '-'], "")];
        let found = spellings.iter().find_map(|name| encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()));
        found.map(Encoding).ok_or("name an encoding of the web, such as windows-1252, latin1, utf-16le or shift_jis")
    }
}

impl TryFrom<String> for Encoding {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse()
    }
}

impl From<Encoding> for String {
    fn from(encoding: Encoding) -> Self {
        encoding.0.name().to_owned()
    }
}
