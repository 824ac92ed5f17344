//! Every bound that the stages agree on. The law can tighten some; nothing can widen any.

use std::time::Duration;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The largest magnitude of one action, and the largest capacity. The smallest magnitude is 1.
pub const MAGNITUDE_MAX: u64 = 1_000_000_000_000_000;
/// The body of one HTTP request, be it one action or a batch.
pub const REQUEST_BYTES_MAX: usize = 16 * MIB;
/// The results of one HTTP request, together. The actions of a batch share it equally.
pub const RESULT_BYTES_MAX: usize = 16 * MIB;
/// No action has less room than this for its result, however large its batch.
pub const RESULT_BYTES_MIN: usize = 8 * KIB;
/// The decoded payload of a `frame` action.
pub const PAYLOAD_BYTES_MAX: usize = 64 * KIB;
/// Arrays and objects nested in one request.
pub const JSON_DEPTH_MAX: usize = 64;
/// Requests in one `POST /actions`.
pub const BATCH_REQUESTS_MAX: usize = 1024;
/// Agents in one law.
pub const AGENTS_MAX: usize = 4096;
/// Domains in one law.
pub const DOMAINS_MAX: usize = 1024;
/// Operators in one law.
pub const OPERATORS_MAX: usize = 256;
/// The name of an agent or a domain.
pub const NAME_BYTES_MAX: usize = 64;
/// The links in one path, as in the kernel.
pub const LINKS_MAX: usize = 40;
/// The text of a law.
pub const LAW_BYTES_MAX: usize = 64 * MIB;
/// The value of the `Pawl-Turn` header.
pub const TURN_BYTES_MAX: usize = 128;
/// The value of the `Idempotency-Key` header.
pub const RETRY_KEY_BYTES_MAX: usize = 255;
/// The summary in a frame's record. A longer one is cut.
pub const SUMMARY_BYTES_MAX: usize = 1024;
/// The label that a record carries to the refusal log. A longer one is cut.
pub const LABEL_BYTES: usize = 128;
/// The sealed form of a law, which holds its text as well.
pub const SEALED_LAW_BYTES_MAX: usize = 4 * LAW_BYTES_MAX;
/// Records between admission and reply. It bounds every link's queue, and the forfeits of one crash.
pub const IN_FLIGHT_MAX: usize = 8192;
/// One agent's share of [`IN_FLIGHT_MAX`].
pub const AGENT_IN_FLIGHT_MAX: usize = 1024;
/// The large requests that the actuator holds ahead of their frames. Past it, a request stays with its parcel.
pub const AHEAD_BYTES_MAX: usize = 16 * REQUEST_BYTES_MAX;
/// A larger result would keep other agents waiting, so it is hashed and copied on other threads, and sent in pieces.
pub const INLINE_RESULT_BYTES_MAX: usize = 2 * MIB;
/// One piece of a large record, which delays nobody for long. A larger body goes ahead of its parcel.
pub const PIECE_BYTES_MAX: usize = 128 * KIB;
/// A record that crosses in pieces.
pub const PIECED_BYTES_MAX: usize = REQUEST_BYTES_MAX + KIB;
/// A smaller request stays with its parcel, however large its batch.
pub const AHEAD_REQUEST_BYTES_MIN: usize = 256;
/// The recent requests that `quantified_entropy` looks at.
pub const ENTROPY_WINDOW: usize = 64;
/// The longest `timeout` of a command.
pub const COMMAND_TIME_MAX: Duration = Duration::from_secs(3600);
/// The longest `timeout` of an `https` domain.
pub const CALL_TIME_MAX: Duration = Duration::from_secs(600);
/// How long a tunnel or a streamed reply may stay open.
pub const STREAM_TIME_MAX: Duration = Duration::from_secs(3600);
/// All the secrets together, as JSON. systemd hands a service 1 MB of credentials at most.
pub const VAULT_BYTES_MAX: usize = 512 * KIB;
/// How long any other effect may take, and how much longer a command may run once an orderly stop begins.
pub const EFFECT_TIME_MAX: Duration = Duration::from_secs(30);
/// The most `fuel` that a law may give one call of a plugin.
pub const PLUGIN_FUEL_MAX: u64 = 100_000_000_000;
/// The memories of one call of a plugin, together.
pub const PLUGIN_MEMORY_BYTES_MAX: usize = 64 * MIB;
/// Its result, and again all that it prints.
pub const PLUGIN_OUTPUT_BYTES_MAX: usize = MIB;
/// Its host calls.
pub const PLUGIN_HOST_CALLS_MAX: usize = 1024;
/// One file or body that it reads or writes.
pub const PLUGIN_TRANSFER_BYTES_MAX: usize = 8 * MIB;
/// Its host calls and their answers together, as they are encoded.
pub const PLUGIN_TRAFFIC_BYTES_MAX: usize = 64 * MIB;
/// How long a command's changes may take to apply, after its `timeout`.
pub const APPLY_TIME_MAX: Duration = Duration::from_secs(120);
/// How long after a batch's first effect began its later ones may still begin. It bounds an orderly stop.
pub const BATCH_TIME_MAX: Duration = Duration::from_secs(120);
/// How long the gate holds a request for room, a breaker or a brake. Then the connection closes with no verdict.
pub const HOLD_TIME_MAX: Duration = Duration::from_secs(60);
/// The longest `timeout` of a question to the operators.
pub const QUESTION_TIME_MAX: Duration = Duration::from_secs(3600);
/// How far ahead a ruling's expiry may lie.
pub const RULING_TIME_MAX: Duration = Duration::from_secs(600);
/// At a stop, how long a request may take to arrive, and again how long a reply may take to leave.
pub const STOP_GRACE: Duration = Duration::from_secs(1);
/// Kept free on the disks of ledger and log, for zeros written ahead, snapshots, retry keys and an orderly stop.
pub const DISK_RESERVE_BYTES: u64 = 8 * MIB as u64;

const _: () = assert!(BATCH_REQUESTS_MAX <= AGENT_IN_FLIGHT_MAX, "a whole batch is admitted at once");
const _: () = assert!(AGENT_IN_FLIGHT_MAX < IN_FLIGHT_MAX, "one agent leaves room for the others");
const _: () = assert!(BATCH_REQUESTS_MAX * RESULT_BYTES_MIN <= RESULT_BYTES_MAX);
const _: () = assert!(RESULT_BYTES_MAX <= REQUEST_BYTES_MAX, "so a result can cross in pieces");
const _: () = assert!(MAGNITUDE_MAX.checked_mul(2 * IN_FLIGHT_MAX as u64).is_some(), "sums in flight fit a u64");

/// Whether `name` can name an agent or a domain: `[A-Za-z0-9_-]`, 1 to [`NAME_BYTES_MAX`] long.
pub fn is_name(name: &str) -> bool {
    (1..=NAME_BYTES_MAX).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}
