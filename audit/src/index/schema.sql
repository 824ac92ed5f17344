-- specs/index.md describes each table. Any change here needs a new VERSION in store.rs.

CREATE TABLE logs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    host TEXT NOT NULL UNIQUE,
    deployment TEXT UNIQUE,
    records INTEGER NOT NULL DEFAULT 0,
    signed_records INTEGER NOT NULL DEFAULT 0,
    gap INTEGER,
    fault TEXT,
    warning TEXT,
    refusals_warning TEXT,
    refusals_stamp TEXT,
    memory BLOB,
    lost_record INTEGER,
    lost_segment INTEGER,
    lost_hash BLOB
);

CREATE TABLE segments (
    log INTEGER NOT NULL,
    number INTEGER NOT NULL,
    hash BLOB NOT NULL,
    stamp TEXT,
    PRIMARY KEY (log, number)
) WITHOUT ROWID;

CREATE TABLE laws (
    log INTEGER NOT NULL,
    serial INTEGER NOT NULL,
    time_us INTEGER NOT NULL,
    digest BLOB NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (log, serial)
);

CREATE TABLE tool_call_ledger (
    id INTEGER PRIMARY KEY,
    log INTEGER,
    verified INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    ledger_id TEXT NOT NULL,
    turn_id TEXT,
    action_id TEXT,
    capability_id TEXT,
    authorization_decision_id TEXT NOT NULL,
    surface TEXT NOT NULL,
    kind TEXT NOT NULL,
    time_us INTEGER NOT NULL,
    agent TEXT,
    term INTEGER,
    domain TEXT,
    domain_id TEXT,
    magnitude INTEGER,
    spent INTEGER,
    outcome TEXT,
    ended_us INTEGER,
    result_bytes INTEGER,
    result_digest BLOB,
    question TEXT,
    operator TEXT,
    expires_us INTEGER,
    law_serial INTEGER,
    record INTEGER,
    engagement INTEGER,
    digest BLOB,
    summary TEXT,
    detail TEXT,
    CHECK (NOT verified OR (log IS NOT NULL AND kind <> 'refusal'))
);

-- Those that indexing itself needs. Each holds few rows.
CREATE INDEX by_question ON tool_call_ledger (question) WHERE question IS NOT NULL;
CREATE INDEX by_refusal ON tool_call_ledger (log, record, outcome) WHERE kind = 'refusal';
CREATE INDEX by_unverified ON tool_call_ledger (log, record) WHERE verified = 0 AND kind <> 'refusal';
CREATE UNIQUE INDEX by_ingested ON tool_call_ledger (ledger_id, surface) WHERE kind = 'ingested';

CREATE VIRTUAL TABLE search USING fts5 (
    summary, turn_id,
    content = 'tool_call_ledger', content_rowid = 'id', tokenize = 'trigram', detail = none, columnsize = 0
);

CREATE TABLE running (
    log INTEGER NOT NULL,
    engagement INTEGER NOT NULL,
    id INTEGER NOT NULL,
    PRIMARY KEY (log, engagement)
) WITHOUT ROWID;

CREATE TABLE waiting (
    log INTEGER NOT NULL,
    question TEXT NOT NULL,
    id INTEGER NOT NULL,
    expires_us INTEGER NOT NULL,
    PRIMARY KEY (log, question)
) WITHOUT ROWID;

CREATE TABLE totals (
    log INTEGER NOT NULL,
    kind TEXT NOT NULL,
    agent TEXT NOT NULL,
    domain TEXT NOT NULL,
    outcome TEXT NOT NULL,
    count INTEGER NOT NULL,
    units INTEGER NOT NULL,
    PRIMARY KEY (log, kind, agent, domain, outcome)
) WITHOUT ROWID;

CREATE TABLE ingested (stamp TEXT, warning TEXT);
INSERT INTO ingested VALUES (NULL, NULL);
