//! The `mrhost` command.

mod cli;

fn main() -> std::process::ExitCode {
    mrhost::internal::serve_compiler().unwrap_or_else(cli::main)
}
