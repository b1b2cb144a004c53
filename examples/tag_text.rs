//! Prints the entities of a text: `cargo run --release --example tag_text -- "I use pandas on Ubuntu."`.

use stackmill::{Options, Tagger};

fn main() -> stackmill::Result<()> {
    let text = std::env::args().nth(1).unwrap_or_else(|| "I installed Python on Ubuntu.".to_owned());
    let tagger = Tagger::load("small", Options::default())?;
    for entity in tagger.tag(&text)? {
        println!("{}\t{}\t{:.2}", entity.text, entity.kind, entity.score);
    }
    Ok(())
}
