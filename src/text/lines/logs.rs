//! Recognizes the lines of a program's output.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// A line that starts in one of these ways is a program's, whatever stands around it.
const LOG_LINE: &str = r#"(?x-u) ^ (?: >\ )* ["']? (?: \[ [^\]]{1,24} \] :? \ )? (?:
    # Stack traces
      at\ (?: async\ | new\ )? [^\ ]* [.$/:] [^\ ]+ (?: \ \[as\ \w+\] )? \ ? \(
          (?: [^)]* \) $ | .* (?: :\d+ | line\ \d+ | Native\ Method | Unknown\ Source ) )
    | at\ (?: async\ | new\ )? (?: [^\ ]+\ \( )? [^\ ]* [./] [^\ ]* : (?: \d+ | 0x[0-9a-f]+ ) \)? $
    | File\ (?: " | “ ) [^"]+ (?: " | ” ) ,\ line\ \d | Traceback\ \(most\ recent | During\ handling\ of\ the\ above
    | Exception\ in\ thread\ | Caused\ by:\ [^\ ]+ (?: Error | Exception ) | \.\.\.\ \d+\ (?: more | common\ frames )
    | \#\d+\ (?: 0x[0-9a-f]{4} | [^\ ]+ \(\d+\): ) | \d+:?\ (?: [^\ ]+\ )? 0x[0-9a-f]{6} | from\ [^\ ]+ :\d+ [:,]
    | (?: thread | task )\ '[^']*'\ (?: panicked | failed | has\ overflowed ) | stack\ backtrace: | goroutine\ \d+\ \[
    # Exceptions
    | (?: Uncaught\ | Unhandled\ )? (?: \(in\ promise\)\ )? [\w.$]+ (?: Error | Exception | Warning )
          (?: \ \[\w+\] | \ \(0x\w+\) )? :\ [^\ ]
    | (?: [a-z]\w* \. ){2,} [\w$]+ (?: Error | Exception ) $ | (?: Uncaught\ )? (?: Error | Exception ) :\ [^\ ]
    | (?: Unhandled | Uncaught ) \ [Ee]xception [.:]? \ [\w.]+ \. | PHP\ (?: Warning | Notice | Deprecated ) :
    # Compilers and build tools
    | [^\ ]+ \.\w+ (?: :\d+ (?: :\d+ )? :\ | :\d+:in\ | :\d+:\d+\ -\ error | \(\d+ (?: ,\d+ )? \)\ ?:\ | :\ In\ )
    | <\w+> :\d+: | -->\ [^\ ]+ :\d+ | In\ file\ included\ from\ | CMake\ (?: Error | Warning ) (?: \ at | : )
    | (?: [^\ ]+ \ ?:\ )? (?: fatal\ )? (?: error | warning | fatal ) (?: \[\w+\] | \ [A-Z]+\d+ )? :\ [^\ ]
    | g?make (?: \[\d+\] )? :\ | npm\ (?: ERR! | WARN | error\ code ) | (?: PHP\ )? (?: Fatal | Parse )\ error:\ [^\ ]
    # Times
    | [\[(]? (?: \d{4} [-/.] \d\d [-/.] \d\d | \d\d? [-/.] \w{2,3} (?: [-/.] \d{2,4} )? ) ,? [\ T:] \d\d? :\d\d :\d\d
    | [\[(]? \d\d :\d\d :\d\d [^\ ]* \ [^\ ] | \[\ ? \d+ \.\d{6} \] | [IWEF] \d{4}\ \d\d :\d\d
    | \[? (?: [A-Z][a-z]{2}\ ){1,2} \d\d? (?: ,\ \d{4} )? \ \d\d? :\d\d :\d\d
    # Levels
    | \[ (?i: trace | debug | info | warn | warning | error | fatal ) \ ? \] :? \ [^\ ]
    | (?: TRACE | DEBUG | INFO | WARN | ERROR | SEVERE | FATAL ) (?: \ ?:\ ? [^\ ] | \ [\[\d|-] ) | WARNING: [a-z]
    | [VDIWEF] / [\w.-]{3,} \ ? (?: \(\ ? \d+ \) )? :
)"#;

/// The words of [`LOG_LINE`] that a word in lower case may follow.
const OPENERS: [&str; 13] = [
    "at",
    "from",
    "During",
    "Exception",
    "Caused",
    "stack",
    "Uncaught",
    "Unhandled",
    "In",
    "fatal",
    "Fatal",
    "Parse",
    "npm",
];

pub fn is_log_line(line: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(LOG_LINE).expect("the pattern is valid"));
    // Most lines open with a plain word that starts no log, and this spares them the pattern.
    let (first, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_alphabetic).count());
    let is_prose = matches!(rest.as_bytes(), [b' ', b'a'..=b'z', ..] | [b',' | b'\'', ..]) && !OPENERS.contains(&first);
    !is_prose && PATTERN.is_match(line.as_bytes())
}

/// Returns whether a person speaks in the line.
pub fn is_personal(line: &str) -> bool {
    line.split([' ', '\'']).any(|word| matches!(word, "I" | "my" | "My" | "we" | "We" | "Thanks" | "Any"))
}

/// Returns whether most of the line is plain words.
pub fn is_wordy(line: &str) -> bool {
    let is_word = |word: &&str| {
        let word = word.trim_end_matches(['.', ',', ':', '?', '!']);
        !word.is_empty() && word.chars().all(|letter| letter.is_alphabetic() || !letter.is_ascii() || letter == '\'')
    };
    3 * line.split(' ').filter(is_word).count() >= 2 * line.split(' ').count()
}
