//! `pawl certificate`: the three files with which a remote agent and the gate know each other.

pub mod gate;
mod issue;

pub use gate::Replacement;

use anyhow::{Context, Result, ensure};
use pawl_law::Law;
use pawl_stage::{Home, now_us};
use serde::Serialize;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The agent's private key, in the folder that the command writes.
pub const KEY_FILE: &str = "agent.key";
/// The agent's certificate.
pub const CERTIFICATE_FILE: &str = "agent.crt";
/// The one certificate that the agent trusts.
pub const GATE_FILE: &str = "gate.crt";

/// Issue the certificate by which a remote agent is known
///
/// It writes the agent's key, its certificate and the gate's certificate, and never replaces a file. The certificate
/// grants nothing until its line is in law.toml and sealed. The law in force must have `listen.tls`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl certificate builder --out ~/builder  Then copy that folder to the agent's machine
  pawl certificate builder --days 7
  pawl certificate --gate > gate.crt        After the gate's certificate has changed")]
pub struct Arguments {
    /// The agent, which need not be in the law yet
    #[arg(required_unless_present = "gate")]
    agent: Option<String>,
    /// How long the certificate is valid
    #[arg(long, value_name = "N", default_value_t = 90, value_parser = clap::value_parser!(u64).range(1..=3650))]
    days: u64,
    /// The folder for the files [default: ./AGENT-certificate]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Only print the gate's certificate
    #[arg(long, conflicts_with_all = ["agent", "days", "out"])]
    gate: bool,
}

#[derive(Serialize)]
struct Report {
    agent: String,
    certificate_sha256: String,
    expires: String,
    url: String,
    key: PathBuf,
    certificate: PathBuf,
    gate_certificate: PathBuf,
}

pub fn run(Arguments { agent, days, out, gate: _ }: Arguments, home: &Home, json: bool) -> Result<()> {
    crate::system::require_root(home)?;
    let law = home.load_law()?;
    let (url, gate_certificate) = (url(&law)?, gate::certificate(home)?);
    let Some(agent) = agent else {
        let object = serde_json::json!({ "url": url, "pem": gate_certificate });
        return Ok(writeln!(
            io::stdout(),
            "{}",
            if json { object.to_string() } else { gate_certificate.trim_end().into() }
        )?);
    };
    ensure!(
        pawl_abi::bounds::is_name(&agent),
        "{agent:?} is not a name; use 1 to 64 of the characters A-Z, a-z, 0-9, _ and -"
    );
    let folder = out.unwrap_or_else(|| format!("{agent}-certificate").into());
    let folder = crate::places::beyond_agents(&law, &folder, "the key", "--out")?;
    let expires = Duration::from_secs(now().as_secs()) + Duration::from_hours(24 * days);
    let issued = issue::for_agent(&agent, now(), expires)?;
    write_all(
        &folder,
        [(KEY_FILE, issued.key), (CERTIFICATE_FILE, issued.certificate), (GATE_FILE, gate_certificate)],
    )?;
    let [key, certificate, gate_certificate] = [KEY_FILE, CERTIFICATE_FILE, GATE_FILE].map(|name| folder.join(name));
    let expires = jiff::Timestamp::from_second(expires.as_secs().cast_signed())?.to_string();
    let report = Report { agent, certificate_sha256: issued.sha256, expires, url, key, certificate, gate_certificate };
    Ok(writeln!(io::stdout(), "{}", if json { serde_json::to_string(&report)? } else { report.text(&folder) })?)
}

impl Report {
    fn text(&self, folder: &Path) -> String {
        let Self { agent, certificate_sha256, expires, url, .. } = self;
        format!(
            "Wrote {KEY_FILE}, {CERTIFICATE_FILE} and {GATE_FILE} in {}. The certificate expires at {expires}.\n\
             Put this line under [agent.{agent}] in law.toml, and run `pawl seal`:\n\n\
             certificate_sha256 = \"{certificate_sha256}\"\n\n\
             Move the folder to the agent's machine, and in it run either of:\n\n  \
             pawl call --url '{url}' --certificate .\n  \
             curl --cacert {GATE_FILE} --cert {CERTIFICATE_FILE} --key {KEY_FILE} '{url}/tools'",
            folder.display()
        )
    }
}

/// The cryptography that the gate uses too.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the provider that has one needs cmake")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The time since 1970.
pub fn now() -> Duration {
    Duration::from_micros(now_us())
}

fn url(law: &Law) -> Result<String> {
    let (address, name) = law.listen.tls.zip(law.listen.names.first()).context(
        "the law in force has no `listen.tls`; put a line such as listen.tls = \"10.0.0.1:7443\" at the top of law.toml, \
         and run `pawl seal`",
    )?;
    let port = address.port();
    Ok(name
        .parse()
        .map_or_else(|_| format!("https://{name}:{port}"), |ip| format!("https://{}", SocketAddr::new(ip, port))))
}

/// Writes all of the files or none, each private to this user.
fn write_all(folder: &Path, files: [(&str, String); 3]) -> Result<()> {
    if !folder.exists() {
        crate::seal::folders::create_private(folder)?;
    }
    let mut created = Vec::new();
    let written = files.into_iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        let mut file = (File::options().write(true).create_new(true).mode(0o600).open(&path)).with_context(|| {
            format!("cannot create {path:?} (no file is ever replaced; --out names another folder)")
        })?;
        created.push(path.clone());
        (file.set_permissions(Permissions::from_mode(0o600)))
            .and_then(|()| file.write_all(text.as_bytes()))
            .and_then(|()| file.sync_all())
            .with_context(|| format!("cannot write {path:?}"))
    });
    written.inspect_err(|_| created.iter().for_each(|path| drop(fs::remove_file(path))))
}
