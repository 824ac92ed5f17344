//! The shield's process.

fn main() -> std::process::ExitCode {
    pawl_stage::run(pawl_stage::Stage::Shield, pawl_shield::serve)
}
