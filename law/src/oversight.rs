//! What the law leaves to people: who may rule, which requests wait for them, and the brakes of each agent.

use crate::draft::table::Table;
use crate::kinds::https::CREDENTIAL_ENDINGS;
use crate::{Change, Host, LawError, Sealed};
use ed25519_dalek::VerifyingKey;
use pawl_abi::bounds::{ENTROPY_WINDOW, HOLD_TIME_MAX, MAGNITUDE_MAX, OPERATORS_MAX, QUESTION_TIME_MAX};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

/// The name of the operator of a law that names none.
const DEFAULT_OPERATOR: &str = "operator";
const DEFAULT_TIMEOUT_SECONDS: u64 = 300;
const DEFAULT_LOOP_BRAKE: LoopBrake = LoopBrake { distinct: 4, delay_seconds: 5 };

/// Someone who may approve, pause and revoke.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    /// What the log calls them.
    pub name: String,
    /// Their Ed25519 public key.
    #[serde(with = "hex")]
    pub key: [u8; 32],
}

/// The `[approval]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Asking {
    /// How long a question waits.
    pub timeout_seconds: u64,
    /// The program that is told of each, with its arguments, or nothing.
    pub notify: Vec<String>,
    /// Where the law names it.
    pub line: usize,
}

/// What slows one agent down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Brakes {
    /// Actions a second.
    pub rate: Option<u64>,
    /// Units between two check-ins.
    pub unattended: Option<u64>,
    /// For when it repeats itself.
    pub loop_brake: Option<LoopBrake>,
}

/// When an agent counts as looping, and what follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoopBrake {
    /// It loops while its last [`ENTROPY_WINDOW`] actions hold no more distinct requests than this.
    pub distinct: u64,
    /// Then each action waits this long after the one before.
    pub delay_seconds: u64,
}

/// The `[operator.NAME]` tables or, with none, the one whose key lies in the home.
pub(crate) fn operators(top: &Table<'_>, host: &mut dyn Host) -> Result<Vec<Operator>, LawError> {
    let mut operators = Vec::<Operator>::new();
    for (name, table) in top.named_tables("operator", OPERATORS_MAX)? {
        table.allow_only(&["key"])?;
        let key = table.text("key")?.and_then(|text| hex::FromHex::from_hex(text).ok());
        let key = key.filter(|key| VerifyingKey::from_bytes(key).is_ok_and(|key| !key.is_weak())).ok_or_else(|| {
            table.error("key", format!("`key` must be a public key in 64 hex digits, as `pawl operator {name}` prints"))
        })?;
        if let Some(Operator { name: other, .. }) = operators.iter().find(|other| other.key == key) {
            return Err(table.error("key", format!("the operator {other} already has this key; give each their own")));
        }
        operators.push(Operator { name: name.to_owned(), key });
    }
    if operators.is_empty() {
        let key = host.operator_key().map_err(|why| top.error("", why))?;
        operators.push(Operator { name: DEFAULT_OPERATOR.into(), key });
    }
    Ok(operators)
}

impl Asking {
    pub(crate) fn parse(top: &Table<'_>, host: &dyn Host) -> Result<Self, LawError> {
        let Some(table) = top.table("approval", "[approval]; a domain asks for one with its own approval = true")?
        else {
            return Ok(Self { timeout_seconds: DEFAULT_TIMEOUT_SECONDS, notify: Vec::new(), line: 1 });
        };
        table.allow_only(&["timeout", "notify"])?;
        let notify: Vec<String> = table.texts("notify")?.into_iter().map(|(_, word)| word.into()).collect();
        let is_program = |path: &Path| path.is_absolute() && host.program(path).is_some();
        if let Some(program) = notify.first().filter(|program| !is_program(Path::new(program))) {
            let fix = r#"give its full path and each argument by itself, as in ["/usr/local/bin/tell-chat", "ops"]"#;
            return Err(table.error("notify", format!("there is no program {program:?}; {fix}")));
        }
        if notify.iter().any(|word| word.contains('\0') || word.contains("{{")) {
            let fix = "the program gets the question on its standard input";
            return Err(table.error("notify", format!("`notify` takes no placeholder and no NUL character; {fix}")));
        }
        if let Some((line, _)) = table.texts("notify")?.into_iter().find(|(_, word)| may_be_a_credential(word)) {
            let why = "a URL or a header in `notify` may be a credential, and the frame log keeps the law for good";
            let fix = r#"put it in a file that the program reads, as with curl's "--config", "/etc/pawl-chat.curlrc""#;
            return Err(LawError::new(line, format!("{why}; {fix}")));
        }
        let timeout_seconds = table.seconds("timeout", QUESTION_TIME_MAX)?.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        Ok(Self { timeout_seconds, notify, line: table.lines().of("notify") })
    }
}

/// Whether `word` holds a URL, which is all the secret that a webhook has, or a credential's header with its value.
fn may_be_a_credential(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let mut headers = word.match_indices(": ").filter_map(|(at, _)| word.split_at_checked(at));
    let is_credential = |name: &str| CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending));
    word.contains("://") || headers.any(|(name, value)| is_credential(name) && !value.contains('$'))
}

/// The magnitude above which a request in this domain waits for an operator. With 0, every request does.
pub(crate) fn approval_above(table: &Table<'_>) -> Result<Option<u64>, LawError> {
    let for_a_number = |error: LawError| LawError {
        message: error.message + "; for a threshold, write a line such as approval_above = 100",
        ..error
    };
    match (table.flag("approval").map_err(for_a_number)?, table.number("approval_above", 0..=MAGNITUDE_MAX)?) {
        (Some(_), Some(_)) => {
            Err(table.error("approval_above", "a domain has `approval` or `approval_above`, not both; remove one"))
        }
        (always, above) => Ok(above.or((always == Some(true)).then_some(0))),
    }
}

impl Brakes {
    /// Its keys in an agent's table.
    pub(crate) const KEYS: &[&str] = &["rate", "unattended", "loop_brake"];

    pub(crate) fn parse(table: &Table<'_>) -> Result<Self, LawError> {
        let loop_brake = match table.flag("loop_brake") {
            Ok(is_on) => (is_on == Some(true)).then_some(DEFAULT_LOOP_BRAKE),
            Err(_) => (table.table("loop_brake", "loop_brake = { distinct = 4, delay = 5 }, or true for those")?)
                .map(|own| LoopBrake::parse(&own))
                .transpose()?,
        };
        let limit = |key| table.number(key, 1..=MAGNITUDE_MAX);
        Ok(Self { rate: limit("rate")?, unattended: limit("unattended")?, loop_brake })
    }

    pub(crate) fn changes_from(&self, old: &Self) -> impl Iterator<Item = Change> {
        let show = |brake: Option<LoopBrake>| {
            brake.map_or("off".into(), |on| format!("{} s at {} distinct requests", on.delay_seconds, on.distinct))
        };
        let is_looser = old.loop_brake.is_some_and(|old| {
            self.loop_brake.is_none_or(|new| new.distinct < old.distinct || new.delay_seconds < old.delay_seconds)
        });
        let changes = [
            Change::of_limit("rate", old.rate, self.rate),
            Change::of_limit("unattended", old.unattended, self.unattended),
            Change::of("loop_brake", show(old.loop_brake), show(self.loop_brake), is_looser),
        ];
        changes.into_iter().flatten()
    }
}

impl LoopBrake {
    fn parse(table: &Table<'_>) -> Result<Self, LawError> {
        table.allow_only(&["distinct", "delay"])?;
        Ok(Self {
            distinct: table.number("distinct", 1..=ENTROPY_WINDOW as u64 / 2)?.unwrap_or(DEFAULT_LOOP_BRAKE.distinct),
            delay_seconds: table.seconds("delay", HOLD_TIME_MAX / 2)?.unwrap_or(DEFAULT_LOOP_BRAKE.delay_seconds),
        })
    }
}

/// The change of a domain's [`approval_above`].
pub(crate) fn approval_change(old: Option<u64>, new: Option<u64>) -> Option<Change> {
    let show = |above| match above {
        None => "not needed".into(),
        Some(0) => "always needed".into(),
        Some(magnitude) => format!("needed above {magnitude}"),
    };
    Change::of("approval", show(old), show(new), new.unwrap_or(u64::MAX) > old.unwrap_or(u64::MAX))
}

/// The changes in who may rule and how they are asked. A first law's own operator is not worth a line.
pub(crate) fn changes(old: Option<&Sealed>, new: &Sealed) -> Vec<Change> {
    let named = |law: &Sealed| -> BTreeSet<_> {
        let listed = law.operators.iter().filter(|operator| old.is_some() || operator.name != DEFAULT_OPERATOR);
        listed.map(|operator| format!("{} ({})", operator.name, hex::encode(operator.key))).collect()
    };
    let words = ["may now approve, pause and revoke:", "may no longer:"];
    let mut changes = Change::of_sets(&old.map(named).unwrap_or_default(), &named(new), words, true);
    let notify = |law: Option<&Sealed>| format!("{:?}", law.map_or(&[][..], |law| &law.approval.notify));
    let timeout = old.map_or(DEFAULT_TIMEOUT_SECONDS, |old| old.approval.timeout_seconds);
    changes.extend(Change::of("approval.notify", notify(old), notify(Some(new)), true));
    changes.extend(Change::of("approval.timeout", timeout, new.approval.timeout_seconds, false));
    changes
}

#[cfg(test)]
mod tests;
