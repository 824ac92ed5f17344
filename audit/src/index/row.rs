//! A row of `tool_call_ledger`. `specs/index.md` says what each column holds for each kind.

use crate::Time;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Params, ToSql};
use serde::Serialize;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// The `surface` of Pawl's own rows. With a colon, it starts each of their ledger ids.
pub(super) const SURFACE: &str = "pawl";
/// A row's `id` is no less than its time, shifted left by this. So the table is in order of time.
const ID_TIME_SHIFT: u32 = 10;
/// In the year 2112. It leaves room for ids.
const TIME_US_MAX: u64 = 1 << 52;

/// The least `id` of a row of this time.
pub fn first_id_at(time: Time) -> i64 {
    (bounded(time.0).0 << ID_TIME_SHIFT).cast_signed()
}

/// `number`, if SQLite can hold it. An agent may ask for any magnitude.
pub(super) fn fitting(number: u64) -> Option<i64> {
    number.try_into().ok()
}

/// A time that SQLite can hold. A gate may ask for any expiry.
pub(super) fn bounded(time_us: u64) -> Time {
    Time(time_us.min(TIME_US_MAX))
}

/// `text`, unless it is empty.
pub(super) fn nonempty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// What a row stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "&str")]
#[expect(missing_docs, reason = "specs/index.md describes each")]
pub enum Kind {
    Frame,
    Forfeit,
    Mismatch,
    Question,
    Ruling,
    Lapse,
    Refusal,
    #[default]
    Ingested,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 8] = {
        use Kind::*;
        [Frame, Forfeit, Mismatch, Question, Ruling, Lapse, Refusal, Ingested]
    };

    /// As the column `kind` has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Frame => "frame",
            Self::Forfeit => "forfeit",
            Self::Mismatch => "mismatch",
            Self::Question => "question",
            Self::Ruling => "ruling",
            Self::Lapse => "lapse",
            Self::Refusal => "refusal",
            Self::Ingested => "ingested",
        }
    }
}

impl From<Kind> for &str {
    fn from(kind: Kind) -> Self {
        kind.name()
    }
}

impl ToSql for Kind {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        self.name().to_sql(assign)
    }
}

impl FromSql for Kind {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let name = value.as_str()?;
        Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or(FromSqlError::InvalidType)
    }
}

impl ToSql for Time {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        bounded(self.0).0.to_sql(assign)
    }
}

impl FromSql for Time {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        u64::column_result(value).map(Self)
    }
}

/// A BLAKE3 digest: bytes in the index, and hex elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Hash(#[serde(with = "hex")] pub pawl_abi::Digest);

impl ToSql for Hash {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        self.0.to_sql(assign)
    }
}

impl FromSql for Hash {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}

/// Names each column once, for the struct and for SQL.
macro_rules! entry {
    ($($(#[$meta:meta])* $column:ident: $type:ty,)*) => {
        /// What a row says.
        #[derive(Clone, Debug, Default, PartialEq, Hash, Serialize)]
        #[expect(missing_docs, reason = "specs/index.md describes each column")]
        pub struct Entry { $($(#[$meta])* pub $column: $type,)* }

        impl Entry {
            pub(super) const COLUMNS: &[&str] = &[$(stringify!($column)),*];

            pub(super) fn values(&self) -> [&dyn ToSql; Self::COLUMNS.len()] {
                [$(&self.$column),*]
            }

            fn read(row: &rusqlite::Row<'_>, first: usize) -> rusqlite::Result<Self> {
                let mut at = first..;
                Ok(Self { $($column: row.get(at.next().unwrap_or_default())?,)* })
            }
        }

        impl Row {
            /// Selects whole rows. A `WHERE` may follow, in which the table is `entry`.
            pub const SELECT: &str = concat!(
                "SELECT entry.id, log, verified, checksum, host, deployment",
                $(", entry.", stringify!($column),)*
                " FROM tool_call_ledger AS entry LEFT JOIN logs ON logs.id = log"
            );
        }

        pub(super) const INSERT: &str = concat!(
            "INSERT OR IGNORE INTO tool_call_ledger (id, log, verified, checksum",
            $(", ", stringify!($column),)*
            ") VALUES (?, ?, ?, ?",
            $(entry!(@slot $column),)*
            ")"
        );
    };
    (@slot $column:ident) => { ", ?" };
}

entry! {
    ledger_id: String,
    turn_id: Option<String>,
    action_id: Option<String>,
    capability_id: Option<String>,
    authorization_decision_id: String,
    surface: String,
    kind: Kind,
    #[serde(rename = "time")]
    time_us: Time,
    agent: Option<String>,
    term: Option<u32>,
    domain: Option<String>,
    domain_id: Option<String>,
    magnitude: Option<i64>,
    spent: Option<i64>,
    outcome: Option<String>,
    #[serde(rename = "ended")]
    ended_us: Option<Time>,
    result_bytes: Option<u32>,
    result_digest: Option<Hash>,
    question: Option<String>,
    operator: Option<String>,
    #[serde(rename = "expires")]
    expires_us: Option<Time>,
    law_serial: Option<u32>,
    record: Option<i64>,
    engagement: Option<i64>,
    digest: Option<Hash>,
    summary: Option<String>,
    detail: Option<String>,
}

impl Entry {
    /// Fills in the ids of one of Pawl's own rows. `name` tells it from every other.
    pub(super) fn of_pawl(self, name: std::fmt::Arguments<'_>) -> Self {
        let ledger_id = format!("{SURFACE}:{name}");
        Self {
            capability_id: self.agent.as_ref().zip(self.domain.as_ref()).map(|(who, what)| format!("{who}/{what}")),
            authorization_decision_id: self.question.clone().unwrap_or_else(|| ledger_id.clone()),
            surface: SURFACE.into(),
            ledger_id,
            ..self
        }
    }

    /// SQLite would not notice a changed bit inside a value. Should a later Rust hash otherwise, that costs a rebuild.
    pub(super) fn checksum(&self) -> i32 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self) as i32
    }
}

/// An entry, and where it came from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    /// Its place in the table, which a rebuild may change.
    #[serde(skip)]
    pub id: i64,
    /// Its row in `logs`, unless it was ingested.
    #[serde(skip)]
    pub log: Option<i64>,
    /// What it says.
    #[serde(flatten)]
    pub entry: Entry,
    /// Whether a good signature covers it, in a log in which nothing was found wrong.
    pub verified: bool,
    /// The name of its log.
    pub host: Option<String>,
    /// That log's public key, in hex.
    pub deployment: Option<String>,
}

impl Row {
    /// Reads a result of [`Self::SELECT`]. It fails if the row is not as it was written.
    pub fn read(row: &rusqlite::Row<'_>) -> rusqlite::Result<Self> {
        let entry = Entry::read(row, 6)?;
        if entry.checksum() != row.get::<_, i32>(3)? {
            let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
            return Err(rusqlite::Error::SqliteFailure(code, Some("a row does not match its checksum".into())));
        }
        let (id, log, verified) = (row.get(0)?, row.get(1)?, row.get(2)?);
        Ok(Self { id, log, entry, verified, host: row.get(4)?, deployment: row.get(5)? })
    }

    /// The rows for which `condition` holds. It may end in an order and a limit.
    pub fn select(connection: &Connection, condition: &str, values: impl Params) -> rusqlite::Result<Vec<Self>> {
        let mut statement = connection.prepare_cached(&format!("{} WHERE {condition}", Self::SELECT))?;
        statement.query_map(values, Self::read)?.collect()
    }
}
