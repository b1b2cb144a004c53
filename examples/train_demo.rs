//! Trains a tagger on the built-in sample, and uses it: `cargo run --release --example train_demo -- ROOT`.

use stackmill::{Job, Options, Tagger};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = std::env::args_os().nth(1).ok_or("give the folder for the job's outputs")?;
    let stages = Job::new("demo").root(root).run(&["finetune"])?;
    for stage in &stages {
        println!("{}: {}", stage.name, stage.state);
    }
    let finetune = stages.last().expect("the named stage comes last");
    let tagger = Tagger::load(&finetune.folder, Options::default())?;
    println!("{:#?}", tagger.tag("I installed Python on Ubuntu.")?);
    Ok(())
}
