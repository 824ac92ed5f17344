//! Wasmtime's settings, and the clock that ends a call.

use std::time::Duration;
use wasmtime::{Config, Engine, Result};

/// How often running code looks at the time.
pub(crate) const TICK: Duration = Duration::from_millis(100);
/// What a plugin's own calls may take of a thread's stack.
const WASM_STACK_BYTES: usize = 1 << 20;
/// The whole stack of a thread that runs plugins.
const STACK_BYTES: usize = 4 * WASM_STACK_BYTES;

/// Machine code loads only under the settings that it was compiled with.
pub(crate) fn new() -> Result<Engine> {
    let mut config = Config::new();
    config.consume_fuel(true).epoch_interruption(true).max_wasm_stack(WASM_STACK_BYTES);
    // Nobody is shown a backtrace.
    config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
    Engine::new(&config)
}

/// Starts a thread that can run plugins.
pub(crate) fn start(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).map(drop)
}
