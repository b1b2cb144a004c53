//! Reads the articles in a tar archive, as a stream. PubMed Central's packages also hold PDFs and images.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::{ArticleParser, IDS, markup_of};
use crate::job::files;
use crate::sources::columns::Columns;
use crate::sources::compression::{extension, uncompressed, uncompressed_name};
use crate::sources::document::{Document, Field};
use crate::sources::reader::{
    Content, FolderRole, FormatReader, OpenInput, RawRow, Record, RowParser, RowStream, count_lines,
};
use crate::sources::row_error::{BadRow, MAX_ROW_BYTES, RowError};

const BLOCK_BYTES: u64 = 512;
/// The headers of one member, with its long name, take no more than this.
const HEADER_BYTES: u64 = 1 << 20;
/// An archive in a folder is an input if an article is among this many first files.
const FILES_SEARCHED: usize = 1000;
const OTHER_FILE: &str = "dropped_other_file";

pub struct Package;

impl FormatReader for Package {
    fn extensions(&self) -> &'static [&'static str] {
        &["tar", "tgz"]
    }

    fn describe_ids(&self) -> &'static str {
        IDS
    }

    fn open<'a>(&self, input: OpenInput<'a>) -> Result<RowStream<'a>> {
        RowStream::records(members(input.stream).flat_map(|member| match member {
            Ok(Some(member)) => member.records(input.columns).into_iter().map(Ok).collect(),
            Ok(None) => vec![Ok(Record::Skipped(OTHER_FILE))],
            Err(cause) => vec![Err(anyhow!("the archive is cut off, corrupt or not tar ({cause}); get it again"))],
        }))
    }

    fn content(&self) -> Content {
        Content::Articles
    }

    fn has_signature(&self, head: &[u8]) -> bool {
        matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) && head[..100].contains(&0)
    }

    /// An archive that cannot be read is an input, so that the run says what is wrong with it.
    fn role_in_folder(&self, path: &Path) -> Result<FolderRole> {
        let may_have_article = match uncompressed(fs_err::File::open(path)?) {
            Ok(stream) => members(stream).take(FILES_SEARCHED).any(|member| !matches!(member, Ok(None))),
            Err(_) => true,
        };
        Ok(if may_have_article { FolderRole::Input } else { FolderRole::OnlyIfNamed })
    }

    fn rejects_wide_encoding(&self) -> bool {
        false
    }
}

/// A file of articles in an archive.
struct Member {
    name: String,
    /// Its text, of which no more is read than shows that it is too long.
    bytes: io::Result<Vec<u8>>,
}

impl Member {
    fn read(path: &Path, stream: impl Read) -> Option<Member> {
        let kind = extension(&uncompressed_name(path));
        // macOS adds a `._` file of attributes for each file.
        let is_hidden = path.file_name()?.as_encoded_bytes().starts_with(b".");
        if is_hidden || !["nxml", "xml", "tei"].contains(&&*kind) {
            return None;
        }
        let mut bytes = Vec::new();
        let text = uncompressed(stream).map_err(io::Error::other).map(files::decoded);
        let read = text.and_then(|text| text.take(MAX_ROW_BYTES as u64 + 1).read_to_end(&mut bytes));
        let name = path.strip_prefix(".").unwrap_or(path).to_string_lossy().into_owned();
        (kind != "xml" || read.is_err() || markup_of(&bytes).is_some())
            .then(|| Member { name, bytes: read.map(|_| bytes) })
    }

    fn records(&self, columns: &Columns) -> Vec<Record> {
        let rejected = |BadRow { line, error }| {
            let detailed = format!("in {:?}, {error}", self.name);
            Record::new(line, Err(RowError::with_detail(error.cause, detailed).with_id(&self.name)))
        };
        let mut rest = match &self.bytes {
            Ok(bytes) if bytes.len() <= MAX_ROW_BYTES => &bytes[..],
            Ok(_) => return vec![rejected(BadRow { line: 1, error: RowError::too_long() })],
            Err(_) => return vec![rejected(BadRow { line: 1, error: "the file cannot be decompressed".into() })],
        };
        let (parser, mut records, mut line) = (ArticleParser::new(&self.name, rest, columns), Vec::new(), 1);
        while let Some(bytes) =
            rest.split_off(..parser.row_length(rest).unwrap_or(rest.len())).filter(|row| !row.is_empty())
        {
            match parser.article(RawRow { bytes, line }) {
                Ok(article) => records.extend(article.map(|document| Record::new(line, Ok(owned(document))))),
                Err(bad_row) => records.push(rejected(bad_row)),
            }
            line += count_lines(bytes);
        }
        if records.is_empty() { vec![Record::Skipped(OTHER_FILE)] } else { records }
    }
}

fn owned(article: Document) -> Document<'static> {
    let own =
        |Field { name, text, markup }| Field { name: name.into_owned().into(), text: text.into_owned().into(), markup };
    Document { fields: article.fields.into_iter().map(own).collect(), ..Document::named(article.id.into_owned()) }
}

/// Yields each file of the archive, as `None` if it holds no articles. It ends after an error.
fn members(stream: impl Read) -> impl Iterator<Item = io::Result<Option<Member>>> {
    let mut stream = Some(stream);
    std::iter::from_fn(move || {
        let next = next_member(stream.as_mut()?).transpose();
        stream.take_if(|_| !matches!(next, Some(Ok(_))));
        next
    })
}

fn next_member(stream: &mut impl Read) -> io::Result<Option<Option<Member>>> {
    while let Some((path, size)) = next_header(stream)? {
        let padded = size.checked_next_multiple_of(BLOCK_BYTES).ok_or(io::ErrorKind::InvalidData)?;
        let mut data = stream.take(padded);
        let member = path.map(|path| Member::read(&path, (&mut data).take(size)));
        io::copy(&mut data, &mut io::sink())?;
        if data.limit() > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        } else if member.is_some() {
            return Ok(member);
        }
    }
    Ok(None)
}

/// Returns the next entry's path, if it is a file, and the size of its data, at which it leaves `stream`.
fn next_header(stream: &mut impl Read) -> io::Result<Option<(Option<PathBuf>, u64)>> {
    // The library's iterator borrows its archive and so cannot be returned. Each entry gets an archive of its own.
    let mut archive = tar::Archive::new(stream.take(HEADER_BYTES));
    // Zeros end an archive. Reading on finds those that were appended, and makes gzip check its sum.
    archive.set_ignore_zeros(true);
    if let Some(entry) = archive.entries()?.next().transpose()? {
        let (header, kind) = (entry.header(), entry.header().entry_type());
        let size = if kind.is_gnu_sparse() { header.entry_size()? } else { entry.size() };
        return Ok(Some((kind.is_file().then(|| entry.path().map(PathBuf::from)).transpose()?, size)));
    }
    match archive.into_inner().limit() {
        HEADER_BYTES => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => io::copy(stream, &mut io::sink()).map(|_| None),
    }
}
