//! What a home has of a deployment: all of it, a copy of its logs, or nothing.

use crate::Error;
use pawl_stage::Home;
use pawl_stage::journal::{FRAME_LOG, Format, LEDGER, segments};
use std::io::ErrorKind;
use std::path::Path;

/// False if this user may not look.
fn is_absent(path: &Path) -> bool {
    path.try_exists().is_ok_and(|exists| !exists)
}

fn has_no_segment(folder: &Path, format: &Format) -> bool {
    segments(folder, format).map_or_else(|error| error.kind() == ErrorKind::NotFound, |found| found.is_empty())
}

/// Whether `home` has none of the parts that stay behind when its logs are handed over.
pub(crate) fn is_copy(home: &Home) -> bool {
    !home.is_system() && [home.law_source(), home.sealed_law(), home.ledger()].iter().all(|part| is_absent(part))
}

/// Fails where there never was a frame log to lose, and says what was probably meant.
pub fn require_deployment(home: &Home) -> Result<(), Error> {
    let path = home.path();
    if path.is_file() {
        return Err(Error::new(format!("{path:?} is a file; give `--home` a folder, and unpack an archive first")));
    }
    if !(has_no_segment(&home.frames(), &FRAME_LOG)
        && has_no_segment(&home.ledger(), &LEDGER)
        && is_absent(&home.sealed_law()))
    {
        return Ok(());
    }
    Err(Error::new(if segments(path, &FRAME_LOG).is_ok_and(|found| !found.is_empty()) {
        format!("{path:?} is a folder of segments; see that it is named frames, and give `--home` the folder above it")
    } else if home.law_source().exists() {
        format!("no law has been sealed in {path:?} yet; run `pawl seal`")
    } else {
        format!(
            "nothing is set up in {path:?}: run `pawl init`, or check the path or `--home`, which also takes a copy \
             of the logs"
        )
    }))
}

/// Fails if the refusal log was left out or lost. In a deployment, the first start makes it.
pub fn require_refusal_log(home: &Home) -> Result<(), Error> {
    let folder = home.refusals();
    if is_absent(&home.refusal_log()) && (is_absent(&folder) || is_copy(home)) {
        return Err(Error::new(format!("there is no refusal log in {folder:?}; copy refusals/ along with frames/")));
    }
    Ok(())
}
