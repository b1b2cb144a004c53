//! From what a user names to streams of rows.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::archive::{PostsMember, is_posts_file};
use super::chunks::{Chunker, Format};
use crate::job::{files, fingerprint};

const STANDARD_INPUT: &str = "-";

pub struct Input {
    path: PathBuf,
    /// The file's name, or its path in the folder that was given.
    pub name: String,
    /// The site, or else the input's name.
    pub source: String,
    /// As the name tells it.
    pub format: Option<Format>,
    /// The bytes to read. A pipe's are not known.
    pub size: Option<u64>,
    member: Option<PostsMember>,
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn format_by_name(path: &Path) -> Option<Format> {
    match extension(path).as_str() {
        "xml" | "7z" => Some(Format::Dump),
        "jsonl" | "ndjson" => Some(Format::JsonLines),
        "txt" => Some(Format::Text),
        _ => None,
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `beer.stackexchange.com` for its `.7z`, its `-Posts.7z`, or the `Posts.xml` in a folder of that name.
fn site_of(path: &Path) -> Result<String> {
    let name = match is_posts_file(&file_name(path)) {
        true => fs_err::canonicalize(path.with_file_name("."))?.file_name().map(ToOwned::to_owned),
        false => path.file_stem().map(ToOwned::to_owned),
    };
    let name = name.unwrap_or_else(|| "Posts".into());
    Ok(name.to_string_lossy().trim_end_matches("-Posts").to_owned())
}

impl Input {
    /// The inputs at `paths`, each once. Of a folder, these are its dumps and its JSON Lines at any depth, or
    /// else its text files.
    pub fn find(paths: &[PathBuf], site: Option<&str>) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        for path in paths {
            if path == STANDARD_INPUT {
                inputs.push(Input {
                    path: path.clone(),
                    name: "stdin".into(),
                    source: "stdin".into(),
                    format: None,
                    size: None,
                    member: None,
                });
            } else if fs_err::metadata(path)?.is_dir() {
                inputs.extend(Input::in_folder(path)?);
            } else {
                let no_posts = || format!("{} holds no Posts.xml; give the archive that does", path.display());
                inputs.push(Input::at(path, file_name(path))?.with_context(no_posts)?);
            }
        }
        let mut seen = HashSet::new();
        inputs.retain(|input| seen.insert(input.path.canonicalize().unwrap_or_else(|_| input.path.clone())));
        match site {
            Some(site) => inputs.iter_mut().for_each(|input| input.source = site.to_owned()),
            None => Input::refuse_namesakes(&inputs)?,
        }
        Ok(inputs)
    }

    /// An archive beside its unpacked copy would give each post twice, and two `data.jsonl` would mix their ids.
    fn refuse_namesakes(inputs: &[Input]) -> Result<()> {
        let mut by_source = HashMap::new();
        for input in inputs {
            if let Some(other) = by_source.insert(&input.source, input) {
                bail!(
                    "{other} and {input} are both named {}; leave one out, rename one, or join them with --site",
                    input.source
                );
            }
        }
        Ok(())
    }

    fn in_folder(folder: &Path) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        for path in files::list(folder)? {
            // A dump's other tables are XML too.
            if format_by_name(&path).is_some() && (extension(&path) != "xml" || is_posts_file(&file_name(&path))) {
                inputs.extend(Input::at(&path, path.strip_prefix(folder)?.to_string_lossy().into_owned())?);
            }
        }
        // Beside a dump, they are its readme and its licence.
        let texts = inputs.iter().filter(|input| input.format == Some(Format::Text)).count();
        if (1..inputs.len()).contains(&texts) {
            eprintln!("leaving out the {texts} .txt files in {}; name them to read them too", folder.display());
            inputs.retain(|input| input.format != Some(Format::Text));
        }
        ensure!(
            !inputs.is_empty(),
            "{} holds no Posts.xml, .7z of posts, .jsonl or .txt; name the file",
            folder.display()
        );
        Ok(inputs)
    }

    /// None for an archive of a dump's other tables.
    fn at(path: &Path, name: String) -> Result<Option<Input>> {
        let (metadata, format) = (fs_err::metadata(path)?, format_by_name(path));
        let mut input = Input {
            path: path.to_owned(),
            source: if format == Some(Format::Dump) { site_of(path)? } else { name.clone() },
            name,
            format,
            size: metadata.is_file().then_some(metadata.len()),
            member: None,
        };
        if extension(path) == "7z" {
            let Some(member) = PostsMember::find(path).with_context(|| input.to_string())? else { return Ok(None) };
            (input.size, input.member) = (Some(member.size()), Some(member));
        }
        Ok(Some(input))
    }

    /// The source, if it is a site's address such as `askubuntu.com`.
    pub fn host(&self) -> Option<&str> {
        let is_plain = self.source.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
        (is_plain && [".com", ".net", ".org"].iter().any(|end| self.source.ends_with(end))).then_some(&self.source)
    }

    /// None for a pipe, which can be read only once.
    pub fn fingerprint(&self) -> Result<Option<String>> {
        self.size.map(|_| fingerprint::of_path(&self.path)).transpose()
    }

    pub fn is_archive(&self) -> bool {
        self.member.is_some()
    }

    fn unpacked_path(&self, folder: &Path) -> Result<PathBuf> {
        Ok(folder.join(fingerprint::of_path(&self.path)?).with_added_extension("xml"))
    }

    /// Writes an archive's posts to a file in `folder`, unless they are there.
    pub fn unpack_into(&self, folder: &Path) -> Result<()> {
        let Some(member) = &self.member else { return Ok(()) };
        let (_turn, path) = (files::take_turn(folder)?, self.unpacked_path(folder)?);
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
    pub fn read(&self, consume: impl FnOnce(Chunker<&mut dyn BufRead>) -> Result<()>) -> Result<()> {
        let chunked = |bytes: &mut dyn Read| {
            let mut text = files::decoded(bytes);
            let format = match self.format {
                Some(Format::Text) => Format::of_text_file(&mut text)?,
                Some(format) => format,
                None => Format::of_stream(&mut text)?,
            };
            consume(Chunker::new(&mut text, format))
        };
        match &self.member {
            Some(member) => member.read(&self.path, chunked),
            None if self.path != *STANDARD_INPUT => chunked(&mut fs_err::File::open(&self.path)?),
            None if std::io::IsTerminal::is_terminal(&std::io::stdin()) => bail!("pipe the input in, or name a file"),
            None => chunked(&mut std::io::stdin()),
        }
        .with_context(|| self.to_string())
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
