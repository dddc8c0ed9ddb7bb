//! The `wootz` command.

fn main() -> std::process::ExitCode {
    wootz_cli::main(std::env::args_os().collect())
}
