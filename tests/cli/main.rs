//! Drives the real executable. Tests in modules named `real` need `DATA` and are run by `make test-real`.

mod extract;
mod jobs;
mod language_models;
mod layers;
mod makefile;
mod resume;
mod softner;
mod support;
mod tables;
mod tag;
mod text;
mod vocab;
