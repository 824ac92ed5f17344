//! Loads a plugin's machine code. It lies here with all of Pawl's `unsafe`, in a crate of its own so that no stage links
//! against Wasmtime.

use pawl_package::Compiled;
use wasmtime::Engine;
use wasmtime::component::Component;

/// Fails if the code was compiled by another release of Wasmtime, with other settings or for another processor.
#[expect(unsafe_code, reason = "Wasmtime cannot check machine code")]
pub fn load(engine: &Engine, compiled: &Compiled<'_>) -> wasmtime::Result<Component> {
    // SAFETY: the bytes must be the unchanged output of `Engine::precompile_component`. A `Compiled` exists only for bytes
    // that bear the deployment's signature, which `pawl` gives to nothing else. They are copied, so none can change later.
    unsafe { Component::deserialize(engine, compiled.bytes()) }
}
