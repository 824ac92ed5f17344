//! The outbound process.

fn main() -> std::process::ExitCode {
    pawl_outbound::main()
}
