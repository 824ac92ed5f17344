//! Counts the parts of a component before it is compiled. A few bytes of it can stand for megabytes of machine code, or of
//! what Wasmtime keeps for each instance, and [`Limits`](crate::limits::Limits) is told of neither.

use crate::limits::{INSTANCES_MAX, MEMORIES_MAX, TABLES_MAX};
use wasmparser::{ElementItems, Instance, Parser, Payload};
use wasmtime::{Result, ensure};

/// The imports, functions, globals, segments and elements of the largest module, times the instances. Each takes up to 32
/// bytes of a call. An interpreter has tens of thousands in tens of instances.
const ITEMS_MAX: usize = 1 << 22;

#[derive(Default)]
struct Census {
    memories: usize,
    tables: usize,
    instances: usize,
    /// Of the module that is being read.
    items: usize,
    /// How many modules and components are open.
    depth: usize,
}

impl Census {
    fn count(&mut self, payload: Payload<'_>) -> wasmparser::Result<()> {
        match payload {
            Payload::Version { .. } => (self.depth, self.items) = (self.depth + 1, 0),
            Payload::End(_) => self.depth = self.depth.saturating_sub(1),
            Payload::MemorySection(all) => self.memories += all.count() as usize,
            Payload::TableSection(all) => self.tables += all.count() as usize,
            Payload::ImportSection(all) => self.items += all.into_imports().take_while(Result::is_ok).count(),
            Payload::FunctionSection(all) => self.items += all.count() as usize,
            Payload::GlobalSection(all) => self.items += all.count() as usize,
            Payload::DataSection(all) => self.items += all.count() as usize,
            Payload::ElementSection(all) => {
                for segment in all {
                    self.items += 1 + match segment?.items {
                        ElementItems::Functions(all) => all.count(),
                        ElementItems::Expressions(_, all) => all.count(),
                    } as usize;
                }
            }
            Payload::InstanceSection(all) => {
                for instance in all {
                    if let Instance::Instantiate { .. } = instance? {
                        // An inner component can itself be instantiated any number of times.
                        self.instances += if self.depth > 1 { INSTANCES_MAX } else { 1 };
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Fails for a component that lacks one of the functions of `plugin.wit`. It compiles nothing.
pub(crate) fn check_exports(component: &[u8]) -> Result<()> {
    let (mut census, mut missing) = (Census::default(), vec!["tools", "call"]);
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::ComponentExportSection(all) if census.depth == 1 => {
                for export in all {
                    let export = export?;
                    missing.retain(|name| *name != export.name.name);
                }
            }
            other => census.count(other)?,
        }
    }
    ensure!(missing.is_empty(), "it does not export `{}`; build it against Pawl's plugin.wit", missing.join("` or `"));
    Ok(())
}

/// Fails for a component that would take far more than its size and a call's limits suggest.
pub(crate) fn check(component: &[u8]) -> Result<()> {
    let (mut census, mut largest) = (Census::default(), 0);
    for payload in Parser::new(0).parse_all(component) {
        census.count(payload?)?;
        largest = census.items.max(largest);
    }
    let Census { memories, tables, instances, .. } = census;
    ensure!(memories <= MEMORIES_MAX, "it defines {memories} memories, and may have {MEMORIES_MAX}");
    ensure!(tables <= TABLES_MAX, "it defines {tables} tables, and may have {TABLES_MAX}");
    let instances = instances.min(INSTANCES_MAX);
    ensure!(
        largest.saturating_mul(instances) <= ITEMS_MAX,
        "it has up to {instances} instances and a module of {largest} items, whose product may be {ITEMS_MAX}"
    );
    Ok(())
}
