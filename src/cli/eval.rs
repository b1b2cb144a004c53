//! `eval`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};

use crate::score::{Rule, score};
use crate::sources::labelled::{LabelledCorpus, read_predictions};
use crate::taggers;

#[derive(Args)]
#[command(group(ArgGroup::new("subject").required(true)))]
pub struct EvalArguments {
    /// The labelled sentences, as CoNLL
    #[arg(long, value_name = "FILE")]
    data: PathBuf,
    /// The tagger folder to score
    #[arg(long, value_name = "DIR", group = "subject")]
    model: Option<PathBuf>,
    /// Predictions to score: one sentence's tags a line, or CoNLL
    #[arg(long, value_name = "FILE", group = "subject")]
    score: Option<PathBuf>,
    /// Whether a stray I- opens a mention (conlleval) or is no mention (strict)
    #[arg(long, value_enum, default_value_t = Rule::Conlleval)]
    rule: Rule,
    /// Write the predicted tags here, one sentence a line
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    /// Hide from the model which words are inline code, as plain text would
    #[arg(long, conflicts_with = "score")]
    without_markup: bool,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
}

pub fn eval(arguments: EvalArguments) -> Result<()> {
    let gold = LabelledCorpus::read(&arguments.data)?;
    let mut posts = gold.posts();
    if arguments.without_markup {
        posts = posts.iter().map(taggers::without_markup).collect();
    }
    let predicted = match (&arguments.model, &arguments.score) {
        (Some(model), _) => taggers::predict(&*taggers::load(model)?, &posts)?,
        (_, Some(file)) => read_predictions(file, &gold)?,
        (None, None) => unreachable!("clap requires one of them"),
    };
    if let Some(path) = &arguments.predictions {
        taggers::write_predictions(path, &predicted)?;
    }
    let report = score(gold.tags(), &predicted, arguments.rule)?;
    let text = if arguments.json { serde_json::to_string_pretty(&report)? } else { report.to_string() };
    Ok(writeln!(stdout(), "{}", text.trim_end())?)
}
