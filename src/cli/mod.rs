//! Parse, dispatch, exit code.

mod doctor;
mod eval;
mod export;
mod mill;
mod report;
mod run;
mod tables;
mod tokenize;

use std::io::{ErrorKind, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use crate::job::settings::parse_bytes;
use crate::job::{Place, redact};
use crate::nn::ops::Kernel;
use crate::nn::{Batch, Device, DeviceChoice, DeviceRequest};
use crate::text::Style;

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    resources: Resources,
}

#[derive(Subcommand)]
enum Command {
    /// Run a job's stages, and whatever they need
    Run(run::RunArguments),
    /// Show which of a job's stages are done
    Status(run::JobArguments),
    /// Turn dumps, tables or text into Parquet tables of documents, sentences and snippets
    Extract(mill::ExtractArguments),
    /// As extract, with a tagger's labels and a table of entities
    Tag(mill::TagArguments),
    /// As extract, with a table of vectors from an encoder
    Embed(mill::EmbedArguments),
    /// Write one HTML page about tagged folders or stages; `run JOB report` does so for a job
    Report(report::ReportArguments),
    /// Score a tagger, or a file of predictions, on labelled sentences
    Eval(eval::EvalArguments),
    /// Write a tagger as a whole model for transformers
    Export(export::ExportArguments),
    /// Show the device, and check each fast op against its reference
    Doctor {
        /// Only compile the CUDA kernels for this compute capability, such as 90, which needs no GPU
        #[arg(long, value_name = "N")]
        compile_for: Option<i32>,
    },
    /// Print each line of standard input as a JSON array of its tokens
    Tokenize {
        /// Whose rules to follow
        #[arg(long, value_enum, default_value_t = Style::StackOverflow)]
        style: Style,
    },
    /// Print a script that makes a shell complete stackmill's commands and options
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(next_help_heading = "Resources")]
struct Resources {
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Memory budget of the stages that count or buffer
    #[arg(long, global = true, value_name = "SIZE", default_value = "4G", value_parser = parse_bytes)]
    memory: u64,
    /// Where models run
    #[arg(long, global = true, value_enum, default_value_t = DeviceChoice::Auto)]
    device: DeviceChoice,
    /// The precision of matrix products on a CPU
    #[arg(long, global = true, value_enum, default_value_t = Precision::Auto)]
    precision: Precision,
    /// The attention on a GPU: our fused kernels, or plain cuBLAS products
    #[arg(long, global = true, value_enum, default_value_t = Attention::Fused)]
    attention: Attention,
}

impl Resources {
    /// The flags that give a started process the same, but for its device and threads.
    fn as_arguments(&self) -> [String; 3] {
        let name =
            |value: Option<clap::builder::PossibleValue>| value.expect("no value is hidden").get_name().to_owned();
        [
            format!("--memory={}", self.memory),
            format!("--precision={}", name(self.precision.to_possible_value())),
            format!("--attention={}", name(self.attention.to_possible_value())),
        ]
    }

    fn use_device(&self, choice: DeviceChoice) -> Result<()> {
        let plain_attention = self.attention == Attention::Plain;
        Device::ask_for(DeviceRequest { choice, ordinal: Place::of_process()?.on_machine, plain_attention })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Precision {
    /// int8 for the shipped taggers, and otherwise half
    Auto,
    F32,
    /// 16 bits, where the processor has a fast kernel for them
    Half,
    /// For inference only, and the fastest
    Int8,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Attention {
    Fused,
    Plain,
}

pub fn main() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| {
        // The library would quote such an argument as it is.
        if error.use_stderr() && std::env::args_os().any(|word| word.to_string_lossy().contains(char::is_control)) {
            note!("{}", error.to_string().trim_end());
            std::process::exit(error.exit_code());
        }
        error.exit()
    });
    match dispatch(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // A reader such as `head` has seen enough; that needs no message.
            if error.downcast_ref::<std::io::Error>().is_none_or(|cause| cause.kind() != ErrorKind::BrokenPipe) {
                note!("error: {}", redact(&format!("{error:#}")));
            }
            ExitCode::FAILURE
        }
    }
}

fn dispatch(Arguments { command, resources }: Arguments) -> Result<()> {
    // A job's own settings have a say in its device.
    if !matches!(command, Command::Run(_)) {
        resources.use_device(resources.device)?;
    }
    rayon::ThreadPoolBuilder::new().num_threads(resources.threads.map_or(0, usize::from)).build_global()?;
    if resources.precision == Precision::F32 {
        Kernel::select_f32();
    }
    if resources.precision != Precision::Auto {
        Batch::infer_in_int8(resources.precision == Precision::Int8);
    }
    match command {
        Command::Run(arguments) => run::run(arguments, &resources),
        Command::Status(arguments) => run::status(arguments, &resources),
        Command::Extract(arguments) => mill::extract(arguments),
        Command::Tag(arguments) => mill::tag(arguments),
        Command::Embed(arguments) => mill::embed(arguments),
        Command::Report(arguments) => report::report(arguments),
        Command::Completions { shell } => {
            // The library would panic on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "stackmill", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
        Command::Eval(arguments) => eval::eval(arguments),
        Command::Export(arguments) => export::export(arguments),
        Command::Doctor { compile_for } => compile_for.map_or_else(doctor::doctor, doctor::compile),
        Command::Tokenize { style } => tokenize::run(style),
    }
}
