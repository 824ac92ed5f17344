//! The packages that the law pins, as the next start will find them.

use super::Findings;
use crate::plugin::machine_code;
use pawl_law::Law;
use pawl_package::Store;
use pawl_stage::Home;

pub(super) fn check(home: &Home, law: &Law) -> Findings {
    let (store, mut findings) = (Store::of(home), Findings::new("each is whole, trusted and compiled", []));
    for ((id, _), pin) in law.packages() {
        match store.pinned(pin) {
            Err(why) => findings.faults.push(format!("{id} will not run: {why}")),
            Ok(_) if machine_code::is_current(&store, pin, law) => {}
            Ok(_) => findings.warnings.push(format!("each start has to compile {id}; run `pawl seal`")),
        }
    }
    findings
}
