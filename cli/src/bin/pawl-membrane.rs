//! The membrane's process.

fn main() -> std::process::ExitCode {
    pawl_stage::run(pawl_stage::Stage::Membrane, pawl_membrane::serve)
}
