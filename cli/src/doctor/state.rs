//! What the deployment has stored.

use super::{Findings, quoted};
use crate::certificate::gate::Replacement;
use crate::seal::layout::{Layout, Part, WRITABLE_BY_OTHERS};
use crate::{audit, seal, system};
use anyhow::Result;
use pawl_audit::verify::{Evidence, verify};
use pawl_law::Law;
use pawl_stage::{Home, Stage};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

pub(super) fn owners_and_modes(home: &Home, law: Option<&Law>) -> Result<Findings> {
    let layout = Layout::of(home)?;
    let (jails, briefs) =
        law.filter(|_| home.is_system()).map(|law| system::parts_for_jails(home, law)).unwrap_or_default();
    let wrong =
        layout.present().into_iter().chain(jails).chain(briefs.into_iter().map(|(file, _)| file)).filter_map(|part| {
            let found = fs::metadata(&part.path).ok().filter(|found| !part.is_like(found))?;
            let (Part { owner, group, mode, .. }, path) = (&part, quoted(&part.path));
            let group = group.map(|group| format!(":{group}")).unwrap_or_default();
            let is = format!("has owner {}:{} and mode {:o}", found.uid(), found.gid(), found.mode() & 0o7777);
            Some(format!("{path} {is}; run `chown {owner}{group} {path}; chmod {mode:05o} {path}`, or `pawl seal`"))
        });
    // Whoever can change one of these can put another part in the place of any.
    let (owner, mut tops) = (
        layout.sealed_law.owner,
        [home.law_source(), home.ledger(), home.frames()].map(|part| part.with_file_name("")).to_vec(),
    );
    tops.dedup();
    let open = tops.into_iter().filter_map(|top| {
        fs::metadata(&top)
            .ok()
            .filter(|found| found.uid() != owner.as_raw() || found.mode() & WRITABLE_BY_OTHERS != 0)?;
        Some(format!("others can change {0}; run `chown {owner} {0}; chmod go-w {0}`", quoted(&top)))
    });
    Ok(Findings::new("each part is its owner's, and readable only as intended", wrong.chain(open)))
}

pub(super) fn law(home: &Home, law: &Law) -> Result<Findings> {
    let key = seal::keys::actuator_key(home, Some(law))?;
    let keys = Stage::START_ORDER.into_iter().filter(|&stage| !seal::keys::is_written(home, &key, stage));
    let mut faults: Vec<_> =
        keys.map(|stage| format!("the {stage}'s key is missing or wrong; run `pawl seal`")).collect();
    let is_unfit = Replacement::needed(home, &law.listen)?.is_some();
    faults.extend(
        is_unfit.then(|| "the gate's certificate is missing, damaged or for other names; run `pawl seal`".into()),
    );
    let mut warnings: Vec<_> = law.warnings().map(|(line, warning)| format!("law.toml:{line}: {warning}")).collect();
    let mut unsealable = None;
    let (source, offers) = (seal::read_source(home)?, seal::offers::pinned(law));
    match seal::draft_law(home, &source, Some(law), &key, &seal::Chosen::default(), &offers) {
        Err(error) => unsealable = Some(format!("{error:#}")),
        Ok((drafted, _)) if drafted.digest() == law.digest() => {}
        Ok((drafted, _)) if drafted.source != law.source => {
            warnings.push("law.toml differs from the sealed law; `pawl seal` puts it in force".into())
        }
        Ok(_) => warnings.push(
            "a folder, a user, a token, a plugin or Pawl's defaults have changed since the law was sealed; `pawl seal` lists how"
                .into(),
        ),
    }
    let roots: BTreeMap<_, _> = law.ways().map(|way| (&way.root.path, way.root.owner)).collect();
    let moved = roots.into_iter().filter_map(|(path, owner)| {
        match fs::symlink_metadata(path).ok().filter(|found| found.is_dir()) {
            None => Some(format!("there is no folder {}; put it back, or amend the law", quoted(path))),
            Some(found) if owner.is_some_and(|owner| owner != found.uid()) => Some(format!(
                "{} has another owner than when it was sealed; give it back, or run `pawl seal`",
                quoted(path)
            )),
            Some(_) => None,
        }
    });
    let moved: Vec<_> = moved.collect();
    // Drafting fails for the same cause.
    faults.extend(if moved.is_empty() { Vec::from_iter(unsealable) } else { moved });
    Ok(Findings::new(format!("law {} is whole, with its keys and folders", law.serial), faults).warning(warnings))
}

pub(super) fn journals(home: &Home) -> Result<Findings> {
    let (frames, ledger) = (home.frames(), home.ledger());
    let evidence = Evidence { frames: &frames, ledger: Some(&ledger), checkpoint: None };
    let fix = "stop the pipeline and run `pawl repair --dry-run`";
    Ok(match audit::with_progress(|progress| verify(evidence, progress))? {
        Ok(verified) if verified.report.ledger_agrees => {
            let found = verified.report.findings;
            let fault =
                (found.mismatches > 0).then(|| format!("the log has a mismatch, so {}", audit::MISMATCH_ADVICE));
            Findings::new(format!("they agree, on {} frames", found.frames), fault)
        }
        Ok(_) => Findings::new("", [format!("the ledger in {} cannot be read; {fix}", quoted(&ledger))]),
        Err(error) => Findings::new("", [format!("{error}; {fix}")]),
    })
}
