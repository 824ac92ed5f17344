//! The actuator's process.

fn main() -> std::process::ExitCode {
    pawl_stage::run(pawl_stage::Stage::Actuator, pawl_actuator::serve)
}
