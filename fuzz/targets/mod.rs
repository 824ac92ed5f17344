//! One target for each parser.

mod https;
mod law;
mod ledger;
mod log;
mod mcp;
mod plugin;
mod records;
mod requests;

pub struct Target {
    pub name: &'static str,
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if the input breaks a property.
    pub check: fn(&[u8]),
}

pub static TARGETS: [Target; 8] = [
    Target { name: "requests", seeds: requests::seeds, check: requests::check },
    Target { name: "https", seeds: https::seeds, check: https::check },
    Target { name: "mcp", seeds: mcp::seeds, check: mcp::check },
    Target { name: "plugin", seeds: plugin::seeds, check: plugin::check },
    Target { name: "records", seeds: records::seeds, check: records::check },
    Target { name: "law", seeds: law::seeds, check: law::check },
    Target { name: "ledger", seeds: ledger::seeds, check: ledger::check },
    Target { name: "log", seeds: log::seeds, check: log::check },
];
