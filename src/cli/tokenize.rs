//! `tokenize`.

use std::io::{BufRead, Read, Write, stdin};

use anyhow::{Result, anyhow, ensure};

use crate::job::files::decoded;
use crate::job::terminal::stdout;
use crate::text::{Analyzer, MAX_SOURCE_BYTES, Markup, Style};

pub fn run(style: Style) -> Result<()> {
    let (mut input, mut output) = (decoded(stdin().lock()), stdout());
    let mut analyzer = Analyzer::new(style);
    let mut bytes = Vec::new();
    for line in 1u64.. {
        bytes.clear();
        if (&mut input).take(MAX_SOURCE_BYTES as u64).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        ensure!(bytes.len() < MAX_SOURCE_BYTES, "standard input, line {line}: the line is 1 GB or longer; split it");
        let text = str::from_utf8(&bytes)
            .map_err(|_| anyhow!("standard input, line {line}: the text is not UTF-8; convert it to UTF-8"))?;
        let analysis = analyzer.analyze(text, Markup::None);
        let tokens: Vec<_> = analysis.tokens.iter().map(|token| analysis.token_text(token)).collect();
        writeln!(output, "{}", serde_json::to_string(&tokens)?)?;
    }
    Ok(())
}
