//! The Pawl stage that keeps the ledger.
