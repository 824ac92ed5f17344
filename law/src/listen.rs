//! The `listen` table: where the gate takes agents besides its Unix socket.

use crate::Change;
use crate::draft::table::{LawError, Table};
use crate::kinds::https::is_dns_name;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

/// Names in the gate's certificate. It is sent in every handshake.
const NAMES_MAX: usize = 32;

/// The gate's optional listeners.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listen {
    /// Mutual TLS, for agents known by certificate.
    pub tls: Option<SocketAddr>,
    /// Plain HTTP on loopback, for agents known by token.
    pub tcp: Option<SocketAddr>,
    /// The host names and addresses by which clients reach `tls`. The first is the one that they are told.
    pub names: Vec<String>,
}

impl Listen {
    pub(crate) fn parse(top: &Table<'_>) -> Result<Self, LawError> {
        let Some(table) = top.table("listen", r#"listen.tcp = "127.0.0.1:7420""#)? else { return Ok(Self::default()) };
        table.allow_only(&["tls", "tcp", "names"])?;
        let (tls, tcp) = (address(&table, "tls")?, address(&table, "tcp")?);
        if tcp.is_some_and(|tcp| !tcp.ip().is_loopback()) {
            let fix = "use 127.0.0.1 or [::1], or `listen.tls` for other machines";
            return Err(table.error("tcp", format!("`listen.tcp` is not encrypted, so it is for loopback only; {fix}")));
        }
        if tls.zip(tcp).is_some_and(|(tls, tcp)| tls.port() == tcp.port()) {
            return Err(table.error("tcp", "`listen.tls` has this port; give each listener its own"));
        }
        Ok(Self { tls, tcp, names: names(&table, tls)? })
    }

    /// The address of each listener.
    pub fn addresses(&self) -> impl Iterator<Item = SocketAddr> + use<> {
        self.tls.into_iter().chain(self.tcp)
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn is_well_formed(&self) -> bool {
        self.tcp.is_none_or(|tcp| tcp.ip().is_loopback() && self.tls != self.tcp)
    }

    /// Any other address can be reached by others, so only closing a listener narrows.
    pub(crate) fn changes_from(&self, old: &Self) -> Vec<Change> {
        let show = |address: Option<SocketAddr>| address.map_or("not set".into(), |address| address.to_string());
        let addresses = [("listen.tls", old.tls, self.tls), ("listen.tcp", old.tcp, self.tcp)];
        let addresses = addresses.map(|(key, old, new)| Change::of(key, show(old), show(new), new.is_some()));
        let [old_names, names] = [old, self].map(|listen| listen.names.iter().collect::<BTreeSet<_>>());
        let names = Change::of_sets(&old_names, &names, ["listen.names adds", "listen.names drops"], true);
        addresses.into_iter().flatten().chain(names).collect()
    }
}

fn address(table: &Table<'_>, key: &str) -> Result<Option<SocketAddr>, LawError> {
    let parse = |text: &str| {
        // A mapped address or a zone would give one socket two spellings.
        let is_plain = |found: &SocketAddr| *found == SocketAddr::new(found.ip().to_canonical(), found.port());
        text.parse().ok().filter(|found: &SocketAddr| found.port() != 0 && is_plain(found)).ok_or_else(|| {
            let form = r#"an IP address and a port, such as "127.0.0.1:7420" or "[::1]:7420""#;
            table.error(key, format!("`listen.{key}` must be {form}, not {text:?}"))
        })
    };
    table.text(key)?.map(parse).transpose()
}

/// The names as written or, with none, the listener's own address.
fn names(table: &Table<'_>, tls: Option<SocketAddr>) -> Result<Vec<String>, LawError> {
    let written = table.texts("names")?;
    if let Some((line, name)) = written.iter().find(|(_, name)| !is_host(name)) {
        let fix = r#"write one such as "pawl.example.com" or "10.0.0.1", with no port"#;
        return Err(LawError::new(*line, format!("{name:?} is not a host name or an IP address; {fix}")));
    }
    match (tls.map(|tls| tls.ip()), written.len()) {
        (None, 0) => Ok(Vec::new()),
        (None, _) => Err(table.error("names", "`listen.names` is for `listen.tls`; set that, or remove this")),
        (Some(ip), 0) if ip.is_unspecified() => {
            let fix = r#"say how they reach it, as in listen.names = ["pawl.example.com"]"#;
            Err(table.error("tls", format!("clients check the gate's name, and {ip} is none; {fix}")))
        }
        (Some(ip), 0) => Ok([ip.to_string()].into_iter().chain(ip.is_loopback().then(|| "localhost".into())).collect()),
        (Some(_), 1..=NAMES_MAX) => Ok(written.iter().map(|(_, name)| name.to_ascii_lowercase()).collect()),
        (Some(_), _) => Err(table.error("names", format!("`listen.names` holds at most {NAMES_MAX}; remove some"))),
    }
}

fn is_host(name: &str) -> bool {
    let ends_in_a_number = name.rsplit('.').take(1).all(|last| last.bytes().all(|byte| byte.is_ascii_digit()));
    name.parse::<IpAddr>().is_ok() || (is_dns_name(name) && !name.contains('_') && !ends_in_a_number)
}

#[cfg(test)]
mod tests {
    use crate::{Law, Sealed, changes, testing};

    #[test]
    fn a_bad_listener_is_refused_with_its_line() {
        let too_many = format!("tls = '10.0.0.1:1'\nnames = {:?}", ["a"; 33]);
        for (keys, line, words) in [
            ("tcp = '0.0.0.0:1'", 2, "loopback only"),
            ("tcp = '10.0.0.1:1'", 2, "loopback only"),
            ("tcp = '[::]:1'", 2, "loopback only"),
            ("tcp = 'localhost:1'", 2, "an IP address and a port"),
            ("tcp = '127.0.0.1:0'", 2, "an IP address and a port"),
            ("tls = '[::ffff:10.0.0.1]:1'", 2, "an IP address and a port"),
            ("tls = '[fe80::1%2]:1'", 2, "an IP address and a port"),
            ("tls = '10.0.0.1:1'\ntcp = '127.0.0.1:1'", 3, "has this port"),
            ("tls = '0.0.0.0:1'", 2, "listen.names"),
            ("names = ['a']", 2, "is for `listen.tls`"),
            ("tls = '0.0.0.0:1'\nnames = ['a',\n'a:1']", 4, "not a host name"),
            ("tls = '0.0.0.0:1'\nnames = ['*.a']", 3, "not a host name"),
            ("tls = '0.0.0.0:1'\nnames = ['10.0.0']", 3, "not a host name"),
            (&too_many, 3, "at most 32"),
            ("tsl = '10.0.0.1:1'", 2, r#"did you mean "tls""#),
        ] {
            let error = testing::try_law(format!("[listen]\n{keys}").as_bytes()).unwrap_err();
            assert!(error.line == line && error.message.contains(words), "{keys}: {error}");
        }
    }

    #[test]
    fn a_certificate_names_one_agent_which_is_known_in_no_other_way() {
        let agent = |name, keys: &str| format!("[agent.{name}]\ncapacity = 1\ncertificate_sha256 = {keys}\n");
        let (plain, as_openssl) = (format!("'{}'", "ab".repeat(32)), format!("'{}'", ["AB"; 32].join(":")));
        assert_eq!(testing::law(&agent("a", &as_openssl)).agents[0].identity, crate::Identity::Certificate([0xab; 32]));
        for (source, line, words) in [
            (agent("a", "'abab'"), 3, "64 hex digits"),
            (agent("a", &format!("{plain}\nuid = 5")), 3, "not both"),
            (agent("a", &plain) + &agent("b", &as_openssl), 6, "a already has this certificate"),
        ] {
            let error = testing::try_law(source.as_bytes()).unwrap_err();
            assert!(error.line == line && error.message.contains(words), "{source}: {error}");
        }
    }

    #[test]
    fn the_names_default_to_the_address() {
        for (keys, names) in [
            ("tls = '10.0.0.1:1'", &["10.0.0.1"][..]),
            ("tls = '[::1]:1'", &["::1", "localhost"]),
            ("tls = '[::]:1'\nnames = ['Pawl.example', '10.0.0.1']", &["pawl.example", "10.0.0.1"]),
        ] {
            assert_eq!(testing::law(&format!("[listen]\n{keys}")).listen.names, names);
        }
    }

    #[test]
    fn opening_or_moving_a_listener_widens_and_closing_it_narrows() {
        let [none, one, other] = ["", "listen.tcp = '127.0.0.1:1'", "listen.tcp = '127.0.0.1:2'"].map(testing::law);
        let tls = testing::law("listen.tls = '10.0.0.1:1'");
        let listed = |old, new| changes(old, new).into_iter().map(|c| (c.widens, c.text)).collect::<Vec<_>>();
        assert_eq!(listed(None, &one), [(true, "listen.tcp was not set, is now 127.0.0.1:1".into())]);
        assert_eq!(listed(Some(&one), &other), [(true, "listen.tcp was 127.0.0.1:1, is now 127.0.0.1:2".into())]);
        assert_eq!(listed(Some(&one), &none), [(false, "listen.tcp was 127.0.0.1:1, is now not set".into())]);
        assert_eq!(
            listed(Some(&none), &tls),
            [(true, "listen.tls was not set, is now 10.0.0.1:1".into()), (true, "listen.names adds 10.0.0.1".into())]
        );
    }

    #[test]
    fn a_sealed_law_cannot_open_plain_http_to_the_network() {
        let mut forged = Sealed::clone(&testing::law(""));
        forged.listen.tcp = "0.0.0.0:1".parse().ok();
        assert!(Law::decode(forged.encode().unwrap()).is_err());
    }
}
