//! Drives the real executable. Tests in modules named `real` need `DATA` and are run by `make test-real`.

mod jobs;
mod layers;
mod makefile;
mod support;
mod text;
mod vocab;
