use std::process::ExitCode;

// A training step frees and reallocates the same large buffers; the system allocator would fault them in each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    stackmill::run_command_line(std::env::args_os())
}
