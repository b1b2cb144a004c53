//! Splits a block into shell commands, and those into words.

use std::ops::Range;

/// These run the command after them.
const WRAPPERS: [&str; 15] =
    ["sudo", "RUN", "run:", "-", "sh", "bash", "time", "env", "then", "do", "command:", "script:", "-m", "py", "exec"];

/// Calls `emit` with the words of each command, without its prompt. A word is a slice of `code`, without its quotes.
pub fn commands<'a>(code: &'a str, mut emit: impl FnMut(&[&'a str])) {
    let mut words = Vec::new();
    let mut end_command = |words: &mut Vec<&'a str>| {
        emit(without_prompt(words));
        words.clear();
    };
    for line in code.lines() {
        let line = line.trim_end();
        let continued = line.strip_suffix('\\').or_else(|| line.strip_suffix(" `")).or_else(|| line.strip_suffix(" ^"));
        let (line, mut at) = (continued.unwrap_or(line), 0);
        while let Some(bytes) = next_word(line, at) {
            at = bytes.end;
            match &line[bytes] {
                "&" | "|" | ";" => end_command(&mut words),
                // A `#` that starts the line is root's prompt.
                word if word.starts_with('#') && words.len() > 1 => break,
                word => words.push(word.trim_matches(['"', '\''])),
            }
        }
        if continued.is_none() {
            end_command(&mut words);
        }
    }
    end_command(&mut words);
}

fn next_word(line: &str, from: usize) -> Option<Range<usize>> {
    let start = line.len() - line[from..].trim_start().len();
    let (mut quote, mut depth) = (None, 0usize);
    let ends_word = |own: char| {
        match own {
            _ if quote == Some(own) => quote = None,
            _ if quote.is_some() => {}
            '"' | '\'' | '`' => quote = Some(own),
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => return depth == 0 && (own.is_whitespace() || "&|;".contains(own)),
        }
        false
    };
    let length = line[start..].find(ends_word).unwrap_or(line.len() - start);
    (start < line.len()).then_some(start..start + length.max(1))
}

/// Drops `(venv) me@host:~$`, `sudo -H`, `RUN`, `A=b`, `python -m` and the like.
fn without_prompt<'w, 'a>(words: &'w [&'a str]) -> &'w [&'a str] {
    let is_prompt =
        |word: &&str| word.ends_with(['$', '#', '>', '%', '❯', '➜', 'λ']) && (word.len() > 1 || *word != ">");
    // The folder's name follows zsh's arrow.
    let length = |prompt: usize| prompt + if words[prompt] == "➜" { 2 } else { 1 };
    let words = words.get(words.iter().take(4).position(is_prompt).map_or(0, length)..).unwrap_or_default();
    let leads = |word: &&&str| {
        WRAPPERS.contains(word)
            || word.starts_with(['-', '(', '+'])
            || **word == ">"
            || word.contains('=')
            || program(word).starts_with("python")
    };
    &words[words.iter().take_while(leads).count()..]
}

/// Returns the `pip` of `!pip3`, `/usr/bin/pip3.11` or `C:\work>pip.exe`.
pub fn program(word: &str) -> &str {
    let name = word.rsplit(['/', '\\', '>', '$', '#', '!', '%']).next().unwrap_or(word);
    name.trim_end_matches(".exe").trim_end_matches(|own: char| own.is_ascii_digit() || own == '.')
}
