//! Drives the real executable. Tests in modules named `real` need `DATA` and are run by `make test-real`.

mod baselines;
mod built_in;
mod embed;
mod extract;
mod faults;
mod fetch;
mod formats;
mod jobs;
mod language_models;
mod launch;
mod layers;
mod makefile;
mod papers;
mod report;
mod resume;
mod server;
mod softner;
mod somd;
mod students;
mod support;
mod tables;
mod tag;
mod tagging;
mod text;
mod training;
mod vocab;
