//! Tests of the nine real programs, over real sockets and disks.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a test's helpers fail by panicking too")]

mod audit;
mod auditor;
mod budget;
mod call;
mod commands;
mod confinement;
mod connect;
mod dashboard;
mod disk_faults;
mod doctor;
mod files;
mod frames;
mod harness;
mod http;
mod index;
mod init;
mod large;
mod law;
mod layout;
mod lifecycle;
mod manual;
mod mcp;
mod outward;
mod oversight;
mod plugins;
mod recipes;
mod recovery;
mod refusals;
mod remote;
mod repair;
mod retries;
mod run;
mod storm;
mod subverted;
mod tracked;
