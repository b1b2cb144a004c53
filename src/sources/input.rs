//! One file, archive, pipe or stored part, and how to open it.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use super::archive::{COMMENTS, Member, POSTS, is_named};
use super::chunks::Extent;
use super::delimited::Header;
use super::encoding::decoded;
use super::fault::refuse_wide_text;
use super::format::{extension, peek, peek_lines, uncompressed, uncompressed_name};
use super::parquet_rows::ParquetRows;
use super::{Chunks, Columns, Encoding, Format, InputSearch, own_tables};
use crate::job::{files, fingerprint};
use crate::tables::StoredPart;

pub(super) const STANDARD_INPUT: &str = "-";

/// What the user says of how to read the inputs.
#[derive(Clone, Copy)]
pub struct ReadOptions<'a> {
    pub columns: &'a Columns,
    pub encoding: Option<Encoding>,
}

pub struct Input {
    pub(super) path: PathBuf,
    /// The file's name, or its path in the folder that was given.
    pub name: String,
    /// The site, or else the input's name.
    pub source: String,
    /// As the user or the name tells it.
    pub format: Option<Format>,
    /// Whether the user told it.
    is_format_given: bool,
    /// The bytes of the file, or of the archive's member. A pipe's are not known.
    pub size: Option<u64>,
    /// Of the first input of a folder, the files and hidden folders there that are not read.
    pub unread_beside: Vec<PathBuf>,
    member: Option<Member>,
    stored: Option<StoredPart>,
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `beer.stackexchange.com` for its `.7z`, its `-Posts.7z`, or the `Posts.xml` in a folder of that name.
fn site_of(path: &Path) -> Result<String> {
    let name = match [POSTS, COMMENTS].into_iter().any(|table| is_named(&file_name(path), table)) {
        true => fs_err::canonicalize(path.with_file_name("."))?.file_name().map(ToOwned::to_owned),
        false => path.file_stem().map(ToOwned::to_owned),
    };
    let name = name.unwrap_or_else(|| "Posts".into());
    Ok(name.to_string_lossy().trim_end_matches("-Posts").trim_end_matches("-Comments").to_owned())
}

impl Input {
    /// As [`InputSearch::find`], with no comments and formats by name.
    pub fn find(paths: &[PathBuf], site: Option<&str>) -> Result<Vec<Input>> {
        InputSearch { site, ..InputSearch::default() }.find(paths)
    }

    fn new(path: &Path, name: &str, format: Option<Format>) -> Self {
        let (path, name, is_format_given) = (path.to_owned(), name.to_owned(), format.is_some());
        Input {
            path,
            source: name.clone(),
            name,
            format,
            is_format_given,
            size: None,
            unread_beside: Vec::new(),
            member: None,
            stored: None,
        }
    }

    pub(super) fn standard(format: Option<Format>) -> Self {
        Input::new(Path::new(STANDARD_INPUT), "stdin", format)
    }

    pub(super) fn stored(part: StoredPart) -> Result<Self> {
        let input = Input::new(&part.documents, &part.source, Some(Format::Tables));
        Ok(Input { size: Some(fs_err::metadata(&part.sentences)?.len()), stored: Some(part), ..input })
    }

    /// None for an archive of a dump's other tables.
    pub(super) fn at(path: &Path, name: String, format: Option<Format>) -> Result<Option<Input>> {
        let (metadata, mut input) = (fs_err::metadata(path)?, Input::new(path, &name, format));
        (input.format, input.size) = (format.or(Format::of_name(path)), metadata.is_file().then_some(metadata.len()));
        if input.format.is_some_and(Format::is_xml) {
            input.source = site_of(&uncompressed_name(path))?;
        }
        if extension(path) == "7z" {
            let table = if input.format == Some(Format::Comments) { COMMENTS } else { POSTS };
            let Some(member) = Member::find(path, table).with_context(|| input.to_string())? else { return Ok(None) };
            (input.size, input.member) = (Some(member.size()), Some(member));
        }
        Ok(Some(input))
    }

    /// The bytes of all its chunks, where its size tells them.
    pub fn chunk_bytes(&self) -> Option<u64> {
        let is_raw = |format: Format| format.is_xml() || format.is_one_document() || format == Format::JsonLines;
        self.size.filter(|_| self.format.is_some_and(is_raw) && uncompressed_name(&self.path) == self.path)
    }

    /// Whether it is a part of our own tables in `folder`.
    pub fn lies_in(&self, folder: &Path) -> bool {
        let home = self.stored.as_ref().and_then(|part| part.documents.parent()?.join("..").canonicalize().ok());
        home.is_some() && home == folder.canonicalize().ok()
    }

    /// Of our own tables, the columns of source text.
    pub fn stored_fields(&self) -> &[String] {
        self.stored.as_ref().map_or(&[], |part| &part.kept_fields)
    }

    /// The source, if it is a site's address such as `askubuntu.com`.
    pub fn host(&self) -> Option<&str> {
        let is_plain = self.source.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
        (is_plain && [".com", ".net", ".org"].iter().any(|end| self.source.ends_with(end))).then_some(&self.source)
    }

    /// The files that it is read from. A pipe has none.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let others = self.stored.iter().flat_map(|part| [&part.sentences, &part.snippets]);
        [&self.path].into_iter().chain(others).map(PathBuf::as_path).filter(|_| self.size.is_some())
    }

    /// None for a pipe, which can be read only once.
    pub fn fingerprint(&self) -> Result<Option<String>> {
        self.size.map(|_| self.files().map(fingerprint::of_path).collect()).transpose()
    }

    /// What decides its rows besides its chunks, if it turned out to have `format`.
    pub fn identity(&self, format: Format) -> Result<String> {
        let own = match format {
            // Chunks leave out the posts' details.
            Format::Tables => fingerprint::of_path(&self.path)?,
            _ if format.is_one_document() => self.name.clone(),
            _ => String::new(),
        };
        Ok(format!("{format:?} {:?} {own}", self.source))
    }

    /// Names the first of the files beside it that are not read.
    pub fn unread_note(&self) -> Option<String> {
        let (count, first) = (self.unread_beside.len(), self.unread_beside.first()?.display());
        Some(format!("leaving out {count} files or hidden folders, such as {first}; name them to read them"))
    }

    pub fn is_archive(&self) -> bool {
        self.member.is_some()
    }

    pub(super) fn is_packed(&self) -> bool {
        self.is_archive() || uncompressed_name(&self.path) != self.path
    }

    fn unpacked_path(&self, folder: &Path) -> Result<PathBuf> {
        Ok(folder.join(fingerprint::of_path(&self.path)?).with_added_extension("xml"))
    }

    /// Writes an archive's posts to a file in `folder`, unless they are there.
    pub fn unpack_into(&self, folder: &Path) -> Result<()> {
        let Some(member) = &self.member else { return Ok(()) };
        let (_lock, path) = (files::lock_dir(folder)?, self.unpacked_path(folder)?);
        if path.exists() {
            return Ok(());
        }
        let copy = |file: &mut _| member.read(&self.path, |posts| Ok(std::io::copy(posts, file).map(drop)?));
        files::write_with(&path, copy).with_context(|| format!("cannot unpack {self} to {}", path.display()))
    }

    /// Takes the copy that [`Self::unpack_into`] made, if there is one.
    pub fn or_unpacked(self, folder: &Path) -> Result<Input> {
        let copy = self.is_archive().then(|| self.unpacked_path(folder)).transpose()?;
        Ok(match copy.filter(|path| path.metadata().is_ok_and(|file| Some(file.len()) == self.size)) {
            Some(path) => Input { path, member: None, ..self },
            None => self,
        })
    }

    /// Opens the input for `consume`, whose errors get the input's name.
    pub fn read(&self, reading: ReadOptions, consume: impl FnOnce(&mut Chunks) -> Result<()>) -> Result<()> {
        let chunked =
            |bytes: &mut dyn Read, file: Option<&fs_err::File>| consume(&mut self.chunks(bytes, file, reading)?);
        match &self.member {
            Some(member) => member.read(&self.path, |bytes| chunked(bytes, None)),
            None if self.path != *STANDARD_INPUT => {
                let file = fs_err::File::open(&self.path)?;
                chunked(&mut &file, Some(&file))
            }
            None if std::io::IsTerminal::is_terminal(&std::io::stdin()) => bail!("pipe the input in, or name a file"),
            None => chunked(&mut std::io::stdin(), None),
        }
        .with_context(|| self.to_string())
    }

    fn chunks<'a>(
        &'a self,
        bytes: &'a mut dyn Read,
        file: Option<&'a fs_err::File>,
        ReadOptions { columns, encoding }: ReadOptions<'a>,
    ) -> Result<Chunks<'a>> {
        if let Some(part) = &self.stored {
            return Chunks::of_records(Format::Tables, None, own_tables::records(part)?);
        }
        let (head, text) = peek(decoded(uncompressed(bytes)?, encoding))?;
        let format = match self.format {
            Some(Format::Text) if !self.is_format_given => Format::of_opening(&head).unwrap_or(Format::Text),
            Some(format) => format,
            None => Format::of_head(&head, columns, self.size.is_none())?,
        };
        if format != Format::Parquet && !format.is_one_document() {
            refuse_wide_text(&head).map_err(|fault| anyhow!("{fault}"))?;
        }
        let mut extent = file.map_or(Extent::Unknown, Extent::File);
        let mut chunks = match format {
            Format::Parquet if self.size.is_none() || uncompressed_name(&self.path) != self.path => {
                bail!("Parquet is read from its end; name the file itself, with no pipe or compression around it")
            }
            Format::Parquet => {
                let rows = ParquetRows::open(&self.path, columns)?;
                extent = Extent::Records(rows.count);
                Chunks::of_records(format, Some(rows.choice.clone()), rows.records()?)?
            }
            Format::Delimited | Format::PlainTsv => {
                let header = Header::find(&head, columns, format == Format::Delimited)?;
                Chunks::of_records(format, Some(header.choice.clone()), header.records(text, columns))?
            }
            Format::JsonLines => {
                let (head, text) = peek_lines(text)?;
                Chunks::of_json_lines(&head, text, columns)?
            }
            _ => Chunks::of_text(format, text),
        };
        chunks.extent = extent;
        Ok(chunks)
    }
}

impl std::fmt::Display for Input {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.path == *STANDARD_INPUT {
            formatter.write_str("standard input")
        } else {
            self.path.display().fmt(formatter)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::sync::Arc;

    use arrow_array::{ArrayRef, RecordBatch, StringArray};

    use super::*;

    #[test]
    fn the_share_read_follows_the_rows_of_any_file() {
        let folder = tempfile::tempdir().unwrap();
        let texts = Vec::from_iter((0..40_000u32).map(|row| fingerprint::of_bytes(&row.to_le_bytes())));
        let (csv, create) =
            (format!("text\n{}", texts.join("\n")), |name| std::fs::File::create(folder.path().join(name)).unwrap());
        create("a.csv").write_all(csv.as_bytes()).unwrap();
        zstd::stream::copy_encode(csv.as_bytes(), create("a.csv.zst"), 1).unwrap();
        let batch = RecordBatch::try_from_iter([("text", Arc::new(StringArray::from(texts)) as ArrayRef)]).unwrap();
        let mut writer = parquet::arrow::ArrowWriter::try_new(create("a.parquet"), batch.schema(), None).unwrap();
        writer.write(&batch).and_then(|()| writer.close()).unwrap();
        for input in Input::find(&[folder.path().to_owned()], None).unwrap() {
            let mut shares = Vec::new();
            let read = |chunks: &mut Chunks| {
                while chunks.next_chunk(usize::MAX)?.is_some() {
                    shares.extend(chunks.share_read());
                }
                Ok(())
            };
            input.read(ReadOptions { columns: &Columns::default(), encoding: None }, read).unwrap();
            assert!(shares.len() == 3 && (0.4..0.65).contains(&shares[0]) && shares[2] == 1.0, "{input}: {shares:?}");
        }
    }
}
