//! Writes the models in the ARPA text format, which KenLM and SRILM read.

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use super::characters::{CharacterModel, LOG_ZERO};
use super::gram::{BEGIN, END, ORDER, UNKNOWN};
use super::words::WordModel;
use crate::job::files;

/// ARPA readers give these words a special meaning. In a text they are plain words, such as HTML's `<s>`.
const MARKS: [&str; 4] = ["<s>", "</s>", "<unk>", "<UNK>"];

fn write_header(out: &mut impl Write, sizes: &[usize]) -> Result<()> {
    writeln!(out, "\\data\\")?;
    Ok((1..).zip(sizes).try_for_each(|(order, size)| writeln!(out, "ngram {order}={size}"))?)
}

pub fn write_words(path: &Path, model: &WordModel) -> Result<()> {
    files::write_with(path, |out| {
        // KenLM takes no model without a section of bigrams.
        write_header(out, &[model.known.len() + 3, 0])?;
        writeln!(out, "\n\\1-grams:\n{}\t<unk>\n{LOG_ZERO}\t<s>\n{LOG_ZERO}\t</s>", model.unknown)?;
        for (word, probability) in &model.known {
            let escape = if MARKS.contains(&word.trim_start_matches('\\')) { "\\" } else { "" };
            writeln!(out, "{probability}\t{escape}{word}")?;
        }
        Ok(writeln!(out, "\n\\2-grams:\n\n\\end\\")?)
    })
}

pub fn write_characters(path: &Path, model: &CharacterModel) -> Result<()> {
    files::write_with(path, |out| {
        write_header(out, &model.orders.each_ref().map(Vec::len))?;
        for (order, rows) in (1..).zip(&model.orders) {
            writeln!(out, "\n\\{order}-grams:")?;
            for row in rows {
                write!(out, "{}", row.scores.probability)?;
                for (place, symbol) in row.gram.symbols().enumerate() {
                    let mut buffer = [0; 4];
                    let name = match symbol {
                        BEGIN => "<s>",
                        END => "</s>",
                        UNKNOWN => "<unk>",
                        _ => char::from_u32(symbol - 1).expect("other symbols are characters").encode_utf8(&mut buffer),
                    };
                    out.write_all(if place == 0 { b"\t" } else { b" " })?;
                    out.write_all(name.as_bytes())?;
                }
                if order < ORDER { writeln!(out, "\t{}", row.scores.backoff)? } else { writeln!(out)? }
            }
        }
        Ok(writeln!(out, "\n\\end\\")?)
    })
}
