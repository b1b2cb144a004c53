//! The `tokenize` command prints the tokens of each line of standard input.

use std::io::{BufRead, Read, Write, stdin};

use anyhow::{Result, anyhow, ensure};

use crate::api::Tokenizer;
use crate::job::files::decoded;
use crate::job::terminal::stdout;
use crate::text::{MAX_SOURCE_BYTES, Style};

pub fn run(style: Style) -> Result<()> {
    let (mut input, mut output) = (decoded(stdin().lock()), stdout());
    let mut tokenizer = Tokenizer::new(style);
    let mut bytes = Vec::new();
    for line in 1u64.. {
        bytes.clear();
        if (&mut input).take(MAX_SOURCE_BYTES as u64).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        ensure!(bytes.len() < MAX_SOURCE_BYTES, "standard input, line {line}: the line is 1 GB or longer; split it");
        let text = str::from_utf8(&bytes)
            .map_err(|_| anyhow!("standard input, line {line}: the text is not UTF-8; convert it to UTF-8"))?;
        writeln!(output, "{}", serde_json::to_string(&tokenizer.tokenize(text)?)?)?;
    }
    Ok(())
}
