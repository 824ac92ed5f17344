//! Showing the operator why each request is refused, as it happens.

use crate::audit::RefusalLine;
use crate::text::{remark, try_remark};
use anyhow::Result;
use pawl_audit::Watch;
use pawl_audit::refusals::Refusals;
use pawl_stage::Home;
use std::io;
use std::time::{Duration, Instant};

/// Refusals shown in one [`WINDOW`]. The rest are counted.
const LINES_MAX: usize = 20;
const WINDOW: Duration = Duration::from_secs(1);

/// Starts a thread that shows every refusal from now on. It sleeps while there are none.
pub fn watch(home: &Home) -> Result<()> {
    let (watch, mut refusals) = (Watch::new(&home.refusals())?, Refusals::new(home));
    // The membrane replaces a log that cannot be read, and then all of the new one is shown.
    let _ = refusals.skip();
    std::thread::Builder::new().name("refusals".into()).spawn(move || {
        if let Err(error) = show(&watch, &mut refusals) {
            remark(format_args!("refusals are no longer shown here: {error}"));
        }
    })?;
    Ok(())
}

fn show(watch: &Watch, refusals: &mut Refusals) -> Result<()> {
    let (mut window_start, mut lines_left) = (Instant::now(), LINES_MAX);
    loop {
        watch.wait(io::stderr())?;
        if window_start.elapsed() >= WINDOW {
            (window_start, lines_left) = (Instant::now(), LINES_MAX);
        }
        for refusal in refusals.next(lines_left)? {
            let citation = refusal.law.as_ref().map(|citation| format!(" {citation}")).unwrap_or_default();
            try_remark(format_args!("refused {}{citation}", RefusalLine(&refusal)))?;
            lines_left -= 1;
        }
        if lines_left == 0 {
            std::thread::sleep(WINDOW.saturating_sub(window_start.elapsed()));
            if let more @ 1.. = refusals.skip()? {
                try_remark(format_args!("refused {more} more; `pawl explain` shows them"))?;
            }
        }
    }
}
