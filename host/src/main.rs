//! The `mrhost` command.

mod cli;

fn main() -> std::process::ExitCode {
    mrhost_sandbox::compiler::serve_compiler()
        .or_else(mrhost_engine::serve_spark_task)
        .or_else(mrhost_engine::serve_worker)
        .or_else(mrhost_server::serve_job)
        .unwrap_or_else(cli::main)
}
