//! Tags files into Parquet tables: `cargo run --release --example tag_files -- OUT INPUT...`.

use stackmill::{Extract, Options, Tagger};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let out = arguments.next().ok_or("give the folder for the tables, and then the inputs")?;
    let tagger = Tagger::load("small", Options::default())?;
    println!("{}", Extract::new(arguments).tag(&tagger, out)?);
    Ok(())
}
