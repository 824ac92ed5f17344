//! Has `pawl-plugins` compile and try a package, since `pawl` holds keys and so has no JIT of its own.

use crate::programs::ask;
use crate::seal::layout::Layout;
use anyhow::{Context, Result};
use pawl_abi::stamp::Key;
use pawl_law::Law;
use pawl_law::kinds::plugin::Pin;
use pawl_package::{Compiled, Package, Store};
use pawl_stage::{Home, PLUGINS};

/// From this size, compiling takes long enough to mention.
const SLOW_CODE_BYTES: usize = 2 << 20;

/// The file of its machine code, under the signature of the deployment whose actuator has `key`.
pub fn compile(Package { pin, code, .. }: &Package, key: &Key) -> Result<Vec<u8>> {
    if code.len() >= SLOW_CODE_BYTES {
        eprintln!("Compiling the {} MiB of {}.", code.len() >> 20, pin.manifest.id);
    }
    let machine_code = ask(PLUGINS, "compile", None, &[code])?;
    Ok(Compiled::seal(&machine_code, &pin.manifest.entrypoint_sha256, &pawl_actuator::signing_key(key)))
}

/// The names of the tools that the code exports.
pub fn tools(pin: &Pin, compiled: &[u8], key: &Key) -> Result<Vec<String>> {
    Ok(serde_json::from_slice(&ask_of("tools", pin, compiled, &pawl_actuator::deployment(key))?)?)
}

/// Whether the installed machine code of `pin` is the deployment's own, and fits this release and this processor.
pub fn is_current(store: &Store, pin: &Pin, law: &Law) -> bool {
    ask_of("load", pin, &store.compiled(pin), &law.deployment).is_ok()
}

/// Compiles again each package of `law` whose machine code is not current.
pub fn refresh(home: &Home, law: &Law, key: &Key) -> Result<()> {
    let (store, layout) = (Store::of(home), Layout::of(home)?);
    for pin in law.packages().into_values().filter(|pin| !is_current(&store, pin, law)) {
        let compiled = compile(&store.pinned(pin)?, key);
        let compiled = compiled.with_context(|| format!("cannot compile the plugin {}", pin.manifest.id))?;
        layout.plugins.file(&store.compiled_path(pin)).write(&compiled)?;
    }
    Ok(())
}

fn ask_of(verb: &str, pin: &Pin, compiled: &[u8], deployment: &[u8; 32]) -> Result<Vec<u8>> {
    ask(PLUGINS, verb, None, &[deployment, pin.manifest.entrypoint_sha256.as_bytes(), compiled])
}
