//! Reads and verifies Pawl's logs.
