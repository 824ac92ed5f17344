//! The Pawl stage that decides whether an action exists.
