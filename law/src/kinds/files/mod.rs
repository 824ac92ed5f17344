//! `files` domains.
