//! A component that is ready to run, and one call of it in a fresh instance.

use crate::bindings::{self, HOST_INTERFACE, PluginPre};
use crate::host::Asker;
use crate::limits::Limits;
use crate::wasi::{self, Console};
use pawl_abi::Status;
use pawl_abi::bounds::{PLUGIN_MEMORY_BYTES_MAX, PLUGIN_OUTPUT_BYTES_MAX, PLUGIN_TRANSFER_BYTES_MAX};
use pawl_actuator::Performed;
use pawl_law::kinds::mcp::ToolCall;
use pawl_law::kinds::plugin::is_result;
use serde::Serialize;
use serde_json::{Map, Value};
use std::time::{Duration, Instant};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Error, Result, Store, Trap, UpdateDeadline, bail};

/// What a plugin can hand over at once: a file or a body, and the words that go with it.
const HANDOVER_BYTES_MAX: usize = PLUGIN_TRANSFER_BYTES_MAX + (64 << 10);
/// Of an error's text.
const MESSAGE_BYTES_MAX: usize = 4 << 10;

/// The state of one call.
pub(crate) struct Run {
    pub asker: Asker,
    pub console: Console,
    pub start: Instant,
    pub deadline: Instant,
    limits: Limits,
}

pub(crate) struct Plugin(PluginPre<Run>);

impl Plugin {
    /// Fails, by name, for any import that is neither Pawl's nor WASI's.
    pub fn link(component: &Component) -> Result<Self> {
        let (engine, mut linker) = (component.engine(), Linker::new(component.engine()));
        bindings::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |run: &mut Run| &mut run.asker)?;
        for (name, import) in component.component_type().imports(engine) {
            if !name.starts_with(HOST_INTERFACE) && !wasi::define(&mut linker, name, &import.ty, engine)? {
                bail!("it imports {name:?}, which Pawl does not offer; build it against Pawl's plugin.wit alone");
            }
        }
        let linked = linker.instantiate_pre(component).and_then(PluginPre::new);
        let linked =
            linked.map_err(|error| error.context("it does not fit Pawl's plugin.wit; build it against that"))?;
        component.initialize_copy_on_write_image().map(|()| Self(linked))
    }

    /// What its `tools` returns, or why it does not.
    pub fn tools(&self, fuel: u64, time: Duration) -> Result<Vec<String>, String> {
        self.run(Asker::none(), fuel, time, |plugin, store| plugin.call_tools(store)).map_err(|(_, why)| why)
    }

    pub fn call(&self, asker: Asker, fuel: u64, time: Duration, call: &ToolCall) -> Performed {
        /// `tool` comes first, so that `is_outage` takes no plugin's own error for an outage.
        #[derive(Serialize)]
        struct Declined<'a> {
            tool: &'a str,
            error: &'a str,
        }
        match self.run(asker, fuel, time, |plugin, store| plugin.call_call(store, &call.tool, &call.arguments)) {
            Ok(Ok(json)) => result(&json),
            Ok(Err(why)) => Performed {
                status: Status::Failed,
                ..Performed::done(&Declined { tool: &call.tool, error: cut(&why) })
            },
            Err((Status::TimedOut, _)) => Performed::timed_out(),
            Err((_, why)) => Performed::failed(&why),
        }
    }

    fn run<T>(
        &self,
        mut asker: Asker,
        fuel: u64,
        time: Duration,
        work: impl FnOnce(bindings::Plugin, &mut Store<Run>) -> Result<T>,
    ) -> Result<T, (Status, String)> {
        let start = Instant::now();
        let (deadline, console, limits) = (start + time, Console::default(), Limits::default());
        asker.deadline = deadline;
        let mut store = Store::new(self.0.engine(), Run { asker, console, start, deadline, limits });
        store.limiter(|run| &mut run.limits);
        store.set_hostcall_fuel(HANDOVER_BYTES_MAX);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            Ok(if Instant::now() < deadline { UpdateDeadline::Continue(1) } else { UpdateDeadline::Interrupt })
        });
        let instance = store.set_fuel(fuel).and_then(|()| self.0.instantiate(&mut store));
        match instance.and_then(|instance| work(instance, &mut store)) {
            _ if Instant::now() >= deadline => Err((Status::TimedOut, "the plugin ran out of time".into())),
            ended => ended.map_err(|error| (Status::Failed, explain(&error, store.data()))),
        }
    }
}

/// Written afresh, so that the gate's clients can read it whatever the plugin's own encoder lets pass.
fn result(json: &str) -> Performed {
    let too_large = || Performed::failed(&format!("the plugin's result is over {} MiB", PLUGIN_OUTPUT_BYTES_MAX >> 20));
    if json.len() > PLUGIN_OUTPUT_BYTES_MAX {
        return too_large();
    }
    match serde_json::from_str::<Map<String, Value>>(json).map(|object| Performed::done(&object)) {
        Ok(done) if done.json.len() > PLUGIN_OUTPUT_BYTES_MAX => too_large(),
        Ok(done) if is_result(&done.json) => done,
        _ => Performed::failed("the plugin's result is not a JSON object, or is nested too deep"),
    }
}

fn explain(error: &Error, run: &Run) -> String {
    let cause = match error.downcast_ref() {
        Some(Trap::OutOfFuel) => "ran out of fuel".into(),
        _ if run.limits.was_short => format!("ran out of its {} MiB of memory", PLUGIN_MEMORY_BYTES_MAX >> 20),
        _ => format!("failed: {}", cut(&error.root_cause().to_string())),
    };
    let said = Some(run.console.last_words()).filter(|said| !said.is_empty());
    format!("the plugin {cause}{}", said.map(|said| format!("; it printed: {said}")).unwrap_or_default())
}

fn cut(text: &str) -> &str {
    text.split_at(text.floor_char_boundary(MESSAGE_BYTES_MAX)).0
}
