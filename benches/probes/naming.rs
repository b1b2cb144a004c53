//! Times `small`'s tagging of the Markdown texts on standard input, and then the names, versions and packages that are
//! added to its labels. Each line of the input is a JSON string. The argument is a file of the user's names.

use std::io::stdin;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use stackmill::internals::nn::Runtime;
use stackmill::internals::software::Annotator;
use stackmill::internals::taggers::{self, TaggerFolder};
use stackmill::internals::text::{Analysis, Analyzer, Markup};

/// This text makes every rule load what it needs.
const FIRST_TEXT: &str = "Python version: 3.8\n\n```\npip install numpy==1.26.4\nimport numpy\n```";

fn main() -> Result<()> {
    let names = std::env::args().nth(1).context("name a file of names")?;
    let tagger = taggers::load(TaggerFolder::find(Path::new("small"))?.path(), Runtime::default())?;
    let texts = stdin().lines().map(|line| Ok(serde_json::from_str(&line?)?)).collect::<Result<Vec<String>>>()?;
    let (mut analyzer, mut annotator) = (Analyzer::default(), Annotator::default());
    annotator.reads_code = true;

    let first = analyzer.analyze(FIRST_TEXT, Markup::Markdown).clone();
    let (predictions, begun) = (tagger.tag(&[first.post()])?.concat(), Instant::now());
    annotator.read_names(Path::new(&names))?;
    let mut mentions = annotator.mentions(&first, &*tagger, &predictions).len();
    let (start, begun) = (begun.elapsed(), Instant::now());

    let analyses = Vec::from_iter(texts.iter().map(|text| analyzer.analyze(text, Markup::Markdown).clone()));
    let predictions = tagger.tag(&Vec::from_iter(analyses.iter().map(Analysis::post)))?;
    let (tagging, begun) = (begun.elapsed(), Instant::now());
    for (analysis, predictions) in analyses.iter().zip(&predictions) {
        mentions += annotator.mentions(analysis, &*tagger, predictions).len();
    }
    let [start, tagging, naming] = [start, tagging, begun.elapsed()].map(|time| time.as_secs_f64());
    println!("{}", serde_json::json!({"start": start, "tagging": tagging, "naming": naming, "mentions": mentions}));
    Ok(())
}
