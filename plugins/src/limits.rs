//! What one call may allocate. A component can hold many memories and tables, so each bound is on their sum.

use pawl_abi::bounds::PLUGIN_MEMORY_BYTES_MAX;
use wasmtime::{ResourceLimiter, Result};

/// An interpreter with its libraries has tens of thousands.
const TABLE_ELEMENTS_MAX: usize = 1 << 18;
/// It also has an instance for each library.
pub(crate) const INSTANCES_MAX: usize = 256;
pub(crate) const TABLES_MAX: usize = 32;
/// Each takes gigabytes of address space.
pub(crate) const MEMORIES_MAX: usize = 8;

#[derive(Default)]
pub(crate) struct Limits {
    memory_bytes: usize,
    table_elements: usize,
    /// Whether it has asked for more than it may have.
    pub was_short: bool,
}

/// Adds `more` to `used`, if that stays within `most`.
fn take(used: &mut usize, more: usize, most: usize) -> bool {
    used.checked_add(more).filter(|&sum| sum <= most).map(|sum| *used = sum).is_some()
}

impl ResourceLimiter for Limits {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        let fits = take(&mut self.memory_bytes, desired.saturating_sub(current), PLUGIN_MEMORY_BYTES_MAX);
        self.was_short |= !fits;
        Ok(fits)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        let fits = take(&mut self.table_elements, desired.saturating_sub(current), TABLE_ELEMENTS_MAX);
        self.was_short |= !fits;
        Ok(fits)
    }

    fn instances(&self) -> usize {
        INSTANCES_MAX
    }

    fn tables(&self) -> usize {
        TABLES_MAX
    }

    fn memories(&self) -> usize {
        MEMORIES_MAX
    }
}
