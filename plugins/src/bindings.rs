//! `wit/plugin.wit`, in Rust.

wasmtime::component::bindgen!({ path: "wit", world: "plugin" });

/// As a component imports it, less the minor and the patch version.
pub(crate) const HOST_INTERFACE: &str = "pawl:plugin/host@1.";
