//! The plugins' process.

fn main() -> std::process::ExitCode {
    pawl_plugins::main()
}
