//! Sealing a law of many agents, and starting under it.

use super::Sizes;
use crate::crowd::Crowd;
use crate::pawl::{draft, pawl};
use crate::row::Row;
use crate::server::timed_output;
use crate::timing::median;
use anyhow::{Result, ensure};
use pawl_abi::bounds::{AGENTS_MAX, DOMAINS_MAX};
use std::fs;
use std::path::Path;
use std::time::Duration;

const AGENTS_PER_DOMAIN: usize = AGENTS_MAX / DOMAINS_MAX;

/// The microseconds of sealing `law`, which must become the law with that `serial`.
fn seal(folder: &Path, law: &str, serial: usize) -> Result<f64> {
    let (printed, micros) = timed_output(pawl(&draft(folder, law)?).arg("seal"))?;
    ensure!(printed.contains(&format!("Sealed law {serial}")), "`pawl seal` said: {printed:.600}");
    Ok(micros)
}

pub fn measure(folder: &Path, length: Duration) -> Result<Vec<Row>> {
    let works = [
        "The first `pawl seal`, which mints the tokens",
        "`pawl seal` of an amendment",
        "`pawl up` to first reply, once every grant was used",
    ];
    Sizes::Counts([50, 500, AGENTS_MAX], "agents").rows(works, |agents| {
        let crowd = Crowd { agents, domains: agents / AGENTS_PER_DOMAIN };
        let (law, folder, mut serial) = (crowd.law(), folder.join(agents.to_string()), 1);
        let first = median(length, || {
            fs::create_dir_all(&folder).and_then(|()| fs::remove_dir_all(&folder))?;
            seal(&folder, &law, serial)
        })?;
        let mut pawl = crowd.start(&folder)?;
        let start = median(length, || pawl.time_a_start())?;
        pawl.stop_and_verify()?;
        let amended = median(length, || {
            serial += 1;
            // The law ends in a domain's table.
            seal(&folder, &format!("{law}capacity = {}\n", 1_000_000_000 - serial), serial)
        })?;
        Ok([first, amended, start])
    })
}
