//! The gate's process.

fn main() -> std::process::ExitCode {
    pawl_stage::run(pawl_stage::Stage::Gate, pawl_gate::serve)
}
