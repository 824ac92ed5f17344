//! Has `pawl-plugins` compile and try a package, since `pawl` holds keys and so has no JIT of its own.

use crate::seal::layout::Layout;
use anyhow::{Context, Result, ensure};
use pawl_abi::stamp::Key;
use pawl_audit::text::Escaped;
use pawl_law::Law;
use pawl_law::kinds::plugin::Pin;
use pawl_package::{Compiled, Package, Store};
use pawl_stage::Home;
use std::io::Write;
use std::process::{Command, Stdio};

/// From this size, compiling takes long enough to mention.
const SLOW_CODE_BYTES: usize = 2 << 20;

/// The file of its machine code, under the signature of the deployment whose actuator has `key`.
pub fn compile(Package { pin, code, .. }: &Package, key: &Key) -> Result<Vec<u8>> {
    if code.len() >= SLOW_CODE_BYTES {
        eprintln!("Compiling the {} MiB of {}.", code.len() >> 20, pin.manifest.id);
    }
    Ok(Compiled::seal(&ask("compile", &[code])?, &pin.manifest.entrypoint_sha256, &pawl_actuator::signing_key(key)))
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
    ask(verb, &[deployment, pin.manifest.entrypoint_sha256.as_bytes(), compiled])
}

fn ask(verb: &str, input: &[&[u8]]) -> Result<Vec<u8>> {
    let program = crate::seal::programs_folder()?.join(format!("pawl-{}", pawl_stage::PLUGINS));
    let mut helper = Command::new(&program);
    let helper =
        helper.arg(verb).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut helper =
        helper.with_context(|| format!("cannot start {program:?}; install Pawl's nine programs in one folder"))?;
    // If it has stopped reading, its own words say why.
    let _ = helper.stdin.take().map(|mut pipe| input.iter().try_for_each(|part| pipe.write_all(part)));
    let output = helper.wait_with_output()?;
    let said = if output.stderr.is_empty() {
        output.status.to_string().into()
    } else {
        String::from_utf8_lossy(&output.stderr)
    };
    ensure!(output.status.success(), "{}", Escaped(said.trim()));
    Ok(output.stdout)
}
