//! From what a user names to inputs.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::archive::{COMMENTS, POSTS, is_named};
use super::format::{extension, uncompressed_name};
use super::input::{STANDARD_INPUT, file_name};
use super::{Format, Input};
use crate::job::files;
use crate::tables::{self, StoredPart};

#[derive(Clone, Copy, Default)]
pub struct Search<'a> {
    /// The source of every input.
    pub site: Option<&'a str>,
    /// That of each named file and of standard input.
    pub format: Option<Format>,
    /// Whether each dump's comments follow its posts.
    pub comments: bool,
}

impl Search<'_> {
    /// The inputs at `paths`, each once.
    pub fn find(&self, paths: &[PathBuf]) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        for path in paths {
            if path == STANDARD_INPUT {
                inputs.push(Input::standard(self.format));
            } else if fs_err::metadata(path)?.is_dir() {
                inputs.extend(in_folder(path)?);
            } else {
                let no_posts = || format!("{} holds no Posts.xml; give the archive that does", path.display());
                inputs.push(Input::at(path, file_name(path), self.format)?.with_context(no_posts)?);
            }
        }
        if self.comments {
            let dumps = inputs.iter().filter(|input| input.format == Some(Format::Dump));
            let comments = dumps.map(comments_of).collect::<Result<Vec<_>>>()?;
            ensure!(!comments.is_empty(), "--comments needs a dump among the inputs");
            inputs.extend(comments);
        }
        let mut seen = HashSet::new();
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        inputs.retain(|input| seen.insert((real(&input.path), input.format == Some(Format::Comments))));
        match self.site {
            Some(site) => inputs.iter_mut().for_each(|input| input.source = site.to_owned()),
            None => refuse_namesakes(&inputs)?,
        }
        Ok(inputs)
    }
}

/// An archive beside its unpacked copy would give each post twice, and two `data.jsonl` would mix their ids.
fn refuse_namesakes(inputs: &[Input]) -> Result<()> {
    let mut by_source = HashMap::new();
    for input in inputs.iter().filter(|input| input.format != Some(Format::Tables)) {
        if let Some(other) = by_source.insert((&input.source, input.format == Some(Format::Comments)), input) {
            bail!(
                "{other} and {input} are both named {}; leave one out, rename one, or join them with --site",
                input.source
            );
        }
    }
    Ok(())
}

/// Our own tables, or else the dumps and tables at any depth, or else the text files.
fn in_folder(folder: &Path) -> Result<Vec<Input>> {
    if StoredPart::are_in(folder)? {
        return StoredPart::all(folder)?.into_iter().map(Input::stored).collect();
    }
    let (mut inputs, mut others) = (Vec::new(), Vec::new());
    for path in files::list(folder)? {
        let plain = uncompressed_name(&path);
        let is_wanted = match Format::of_name(&path) {
            None | Some(Format::Comments) => false,
            // A dump's other tables are XML too.
            Some(Format::Dump) => extension(&plain) != "xml" || is_named(&table_name(&plain), POSTS),
            // The output may lie inside the input.
            Some(Format::Parquet) => !tables::is_part(&path),
            Some(_) => true,
        };
        if is_wanted {
            inputs.extend(Input::at(&path, path.strip_prefix(folder)?.to_string_lossy().into_owned(), None)?);
        } else {
            others.push(path);
        }
    }
    // Beside a dataset, they are its readme and its licence.
    let is_text = |input: &Input| input.format.is_some_and(Format::is_one_document);
    let texts = inputs.iter().filter(|input| is_text(input)).count();
    if (1..inputs.len()).contains(&texts) {
        note!("leaving out the {texts} text files in {}; name them to read them too", folder.display());
        inputs.retain(|input| !is_text(input));
    }
    let unread = Vec::from_iter(others.iter().filter(|path| !is_known_to_hold_no_posts(path)));
    if let Some(first) = unread.first().filter(|_| !inputs.is_empty()) {
        note!("leaving out {} files of other kinds, such as {}; name them to read them", unread.len(), first.display());
    }
    let is_ours = inputs.is_empty() && others.iter().any(|path| Format::of_name(path) == Some(Format::Parquet));
    ensure!(
        !is_ours,
        "{} is not one folder that extract or tag wrote; give that, with all its tables",
        folder.display()
    );
    let kinds = "Posts.xml, .7z of posts, .parquet, .jsonl, .csv, .tsv, .txt, .md or .html";
    ensure!(!inputs.is_empty(), "{} holds no {kinds}; name the file", folder.display());
    Ok(inputs)
}

/// `Posts.xml` for `askubuntu.com-Posts.xml` too.
fn table_name(path: &Path) -> String {
    file_name(path).rsplit('-').next().unwrap_or_default().to_owned()
}

/// A dump's other tables, and our own outputs.
fn is_known_to_hold_no_posts(path: &Path) -> bool {
    let tables = ["Badges", "Comments", "PostHistory", "PostLinks", "Tags", "Users", "Votes"];
    let name = table_name(&uncompressed_name(path).with_extension(""));
    tables.iter().any(|table| table.eq_ignore_ascii_case(&name))
        || tables::is_part(path)
        || file_name(path).starts_with("manifest")
}

/// They lie in the posts' archive, or in a file beside it whose name has `Comments` for `Posts`.
fn comments_of(posts: &Input) -> Result<Input> {
    let name = file_name(&posts.path);
    let beside = posts.path.with_file_name(name.replace("Posts", "Comments").replace("posts", "comments"));
    let is_there = beside.exists() && (posts.is_archive() || beside != posts.path);
    let found = is_there.then(|| Input::at(&beside, file_name(&beside), Some(Format::Comments))).transpose()?;
    let mut comments =
        found.flatten().with_context(|| format!("{posts} has no {COMMENTS} with it; leave out --comments"))?;
    comments.source = posts.source.clone();
    Ok(comments)
}
