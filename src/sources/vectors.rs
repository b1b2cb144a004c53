//! Reads and writes word vectors in GloVe's text format, which has a word and its numbers on each line.
//! word2vec's header line may come first.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::plain_text::for_each_batch_of_lines;
use crate::job::files;

/// The file's name in a stage's folder.
pub const FILE: &str = "vectors.txt";
pub const MAX_DIMENSION: usize = 2048;
const LAYOUT: &str = "write a word and its numbers on each line, with spaces between them";
const MAX_VALUE: f32 = 1e6;
const ROWS_PER_WRITE: usize = 1 << 12;

#[derive(Debug, Default, PartialEq)]
pub struct WordVectors {
    pub words: Vec<String>,
    pub dimension: usize,
    /// The vectors, as a row for each word.
    pub values: Vec<f32>,
}

/// Reads the first `max_words` words, and checks the whole file. A repeated word keeps its first vector.
pub fn read(path: &Path, max_words: usize) -> Result<WordVectors> {
    let mut reader = Reader { max_words, ..Default::default() };
    let location = |line| format!("{}, line {line}", path.display());
    for_each_batch_of_lines(path, |lines| {
        let rows: Vec<Row> = lines.par_iter().map(|line| Row::parse(line)).collect();
        rows.into_iter().try_for_each(|row| reader.take(row).with_context(|| location(reader.line)))
    })?;
    let Reader { vectors, rows, header_count, spaced_words, .. } = reader;
    if spaced_words > 0 {
        note!("{}: {spaced_words} words with spaces in them are left out", path.display());
    }
    ensure!(!vectors.words.is_empty(), "{} has no vectors; {LAYOUT}", path.display());
    if let Some((line, header_count)) = header_count.filter(|(_, header_count)| *header_count != rows) {
        bail!(
            "{}: the header counts {header_count} words, and the file has {rows}; fetch it again, or remove the header",
            location(line)
        );
    }
    Ok(vectors)
}

/// Writes `count` vectors. `row` returns the word and the vector at an index.
pub fn write<'a>(path: &Path, count: usize, row: impl Fn(usize) -> (&'a str, Vec<f32>) + Sync) -> Result<()> {
    let line = |index| {
        let (word, vector) = row(index);
        let mut line = word.to_owned();
        vector.iter().for_each(|value| write!(line, " {value:.6}").expect("a string takes any text"));
        line + "\n"
    };
    files::write_with(path, |file| {
        for start in (0..count).step_by(ROWS_PER_WRITE) {
            let lines: String = (start..count.min(start + ROWS_PER_WRITE)).into_par_iter().map(line).collect();
            file.write_all(lines.as_bytes())?;
        }
        Ok(())
    })
}

struct Row<'a> {
    /// The first field, and any others up to the last that is no number.
    texts: Vec<&'a str>,
    numbers: Vec<f32>,
}

impl<'a> Row<'a> {
    fn parse(line: &'a str) -> Self {
        let mut texts = Vec::from_iter(line.split_ascii_whitespace());
        let mut numbers = Vec::from_iter(texts.iter().skip(1).rev().map_while(|field| field.parse::<f32>().ok()));
        numbers.reverse();
        texts.truncate(texts.len() - numbers.len());
        Row { texts, numbers }
    }
}

/// Whether `texts` come from a damaged row, and not from a title or a word with spaces in it.
fn has_broken_numbers(texts: &[&str]) -> bool {
    texts
        .get(1)
        .is_some_and(|second| second.trim_start_matches(['-', '.']).starts_with(|first: char| first.is_ascii_digit()))
}

/// Collects and checks the rows of a file in order.
#[derive(Default)]
struct Reader {
    vectors: WordVectors,
    known: HashSet<String>,
    max_words: usize,
    line: u64,
    rows: usize,
    /// The header's line, and its number of rows.
    header_count: Option<(u64, usize)>,
    /// The line that set the dimension.
    first_line: Option<u64>,
    has_title: bool,
    spaced_words: usize,
}

impl Reader {
    fn take(&mut self, Row { texts, numbers }: Row) -> Result<()> {
        self.line += 1;
        let Some(word) = texts.first() else { return Ok(()) };
        let Some(first_line) = self.first_line else { return self.begin(Row { texts, numbers }) };
        let (found, dimension) = (numbers.len(), self.vectors.dimension);
        if let [_, .., last] = texts[..]
            && (found < dimension || has_broken_numbers(&texts))
        {
            bail!("{last:.40?} is not a number; {LAYOUT}");
        }
        ensure!(
            found == dimension,
            "{word:.40?} has {found} numbers, where line {first_line} gives the dimension as {dimension}; \
             mend or remove the line"
        );
        let are_usable = numbers.iter().all(|value| value.abs() <= MAX_VALUE);
        ensure!(are_usable, "{word:.40?} has a value that is not finite, or is beyond a million; remove the line");
        self.spaced_words += usize::from(texts.len() > 1);
        self.rows += 1;
        // Stanford's largest file has some words with spaces in them, which no token has.
        if texts.len() == 1 && self.known.len() < self.max_words && self.known.insert((*word).to_owned()) {
            self.vectors.words.push((*word).to_owned());
            self.vectors.values.extend(numbers);
        }
        Ok(())
    }

    /// Takes a row before the dimension is known: a title, the header or the first vector.
    fn begin(&mut self, row: Row) -> Result<()> {
        if row.numbers.is_empty() || row.texts.len() > 1 {
            let is_title = !std::mem::replace(&mut self.has_title, true) && !has_broken_numbers(&row.texts);
            ensure!(is_title, "this is no vector; {LAYOUT}");
            note!("the vectors' line {} is taken for a title: {:.80}", self.line, row.texts.join(" "));
            return Ok(());
        }
        let header = match (row.texts[0].parse::<usize>(), &row.numbers[..]) {
            (Ok(rows), [dimension]) if dimension.fract() == 0.0 => Some((rows, *dimension as usize)),
            _ => None,
        };
        let dimension = header.map_or(row.numbers.len(), |(_, dimension)| dimension);
        ensure!((1..=MAX_DIMENSION).contains(&dimension), "the dimension must be from 1 to {MAX_DIMENSION}");
        (self.first_line, self.vectors.dimension) = (Some(self.line), dimension);
        self.header_count = header.map(|(rows, _)| (self.line, rows));
        if header.is_some() {
            return Ok(());
        }
        self.line -= 1;
        self.take(row)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Result<WordVectors, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(file.path(), text).unwrap();
        read(file.path(), 3).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_file_saved_another_way_gives_the_same_vectors() {
        let clean = parse("the 0.5 -1\n2 1e-1 0\nnan 3 4\n").unwrap();
        assert_eq!(
            (clean.words.join(" "), &clean.values[..]),
            ("the 2 nan".into(), &[0.5, -1.0, 0.1, 0.0, 3.0, 4.0][..])
        );
        for saved in [
            "\u{feff}My vectors, version 2\r\n\r\nthe\t0.5\t-1\t\r\n\t\r\n2\t0.1\t0\r\nnan\t3\t4",
            "3 2\nthe 0.5 -1 \n2 .1 0 \nnan 3 4 \n",
            "the 0.5 -1\n. . . 7 7\nthe 9 9\n2 0.1 0\nnan 3 4\nbeyond 5 5\n",
        ] {
            assert_eq!(parse(saved).unwrap(), clean, "{saved:?}");
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        write(file.path(), 3, |at| (&clean.words[at], clean.values[2 * at..][..2].to_vec())).unwrap();
        assert_eq!(read(file.path(), 9).unwrap(), clean);
    }

    #[test]
    fn a_ragged_row_or_a_wrong_dimension_is_refused_with_its_line() {
        for (text, message) in [
            ("a 1 2\n\nb 1\n", "line 3: \"b\" has 1 numbers, where line 1 gives the dimension as 2"),
            ("a 1 2\nb 1 2\nc 1 2\nd 1 2\ne 1 2 3\n", "line 5: \"e\" has 3 numbers"),
            ("2 3\na 1 2\nb 1 2\n", "line 2: \"a\" has 2 numbers, where line 1 gives the dimension as 3"),
            ("3 2\na 1 2\nb 1 2\n", "line 1: the header counts 3 words"),
            ("a 1 2\nb 0,5 2\n", "line 2: \"0,5\" is not a number"),
            ("a 1 2\nb 1 inf\n", "line 2: \"b\" has a value that is not finite"),
            ("a 1 2\nb 1 2 c 3 4\n", "line 2: \"c\" is not a number"),
            ("a 1 x\nb 1 2\n", "line 1: this is no vector"),
            ("a 1 1e38\n", "line 1: \"a\" has a value"),
            ("a,1,2\nb,1,2\n", "line 2: this is no vector"),
            ("\n", "has no vectors"),
        ] {
            assert!(parse(text).unwrap_err().contains(message), "{text:?}: {:?}", parse(text));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_is_refused_or_gives_whole_rows_of_finite_numbers(
            text in "((é|a|2|\\.)([ \t](1|2|0|-.5|1e9|nan|x|1,5)){0,2}\r?\n){0,4}[a1 ]{0,3}",
        ) {
            if let Ok(WordVectors { words, dimension, values }) = parse(&text) {
                prop_assert!(dimension > 0 && values.len() == words.len() * dimension);
                prop_assert!(values.iter().all(|value| value.is_finite()));
                prop_assert_eq!(HashSet::<&String>::from_iter(&words).len(), words.len());
            }
        }
    }
}
