//! Our side of the checks against KenLM and fastText.
//!
//! - `lexical_probe lms FOLDER WORDS.json` prints each word's four log probabilities, as JSON.
//! - `lexical_probe fasttext FOLDER WORDS.json` prints each word's vector.
//! - `lexical_probe snippets FOLDER` prints a corpus's snippets as the stages see them: one a line, in tokens.

use std::io::{BufWriter, Write, stdout};
use std::path::Path;

use anyhow::{Result, bail};
use stackmill::internals::job::files;
use stackmill::internals::lexical::{LanguageModels, SubwordVectors};
use stackmill::internals::tables::SnippetReader;
use stackmill::internals::text::{Analyzer, Markup};

fn print_for_each_word(words: &str, numbers: impl Fn(&str) -> Vec<f32>) -> Result<()> {
    let words: Vec<String> = files::read_json(Path::new(words))?;
    let all: Vec<_> = words.iter().map(|word| numbers(word)).collect();
    Ok(writeln!(stdout(), "{}", serde_json::to_string(&all)?)?)
}

fn print_snippets(folder: &Path) -> Result<()> {
    let (mut analyzer, mut out) = (Analyzer::default(), BufWriter::new(stdout()));
    SnippetReader::open(folder)?.for_each_batch(|snippets| {
        snippets.iter().try_for_each(|code| {
            let analysis = analyzer.analyze(code, Markup::None);
            let tokens: Vec<_> = analysis.tokens.iter().map(|token| analysis.token_text(token)).collect();
            Ok(writeln!(out, "{}", tokens.join(" "))?)
        })
    })?;
    Ok(out.flush()?)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["lms", folder, words] => {
            let models = LanguageModels::load(Path::new(folder))?;
            print_for_each_word(words, |word| models.log_probabilities(word).into())
        }
        ["fasttext", folder, words] => {
            let vectors = SubwordVectors::load(Path::new(folder))?;
            print_for_each_word(words, |word| vectors.vector(word))
        }
        ["snippets", folder] => print_snippets(Path::new(folder)),
        _ => bail!("give lms FOLDER WORDS.json, fasttext FOLDER WORDS.json, or snippets FOLDER"),
    }
}
