//! The `mrhost` command.

mod cli;

fn main() -> std::process::ExitCode {
    mrhost::internal::serve_compiler()
        .or_else(mrhost::internal::serve_spark_task)
        .or_else(mrhost::internal::serve_worker)
        .or_else(mrhost::internal::serve_job)
        .unwrap_or_else(cli::main)
}
