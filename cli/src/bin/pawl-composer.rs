//! The composer's process.

fn main() -> std::process::ExitCode {
    pawl_stage::run(pawl_stage::Stage::Composer, pawl_composer::serve)
}
