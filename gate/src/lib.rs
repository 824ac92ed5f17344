//! The Pawl stage that admits requests.
