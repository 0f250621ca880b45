//! The `opsmith` program.

fn main() -> std::process::ExitCode {
    opsmith_cli::main()
}
