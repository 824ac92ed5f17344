//! From the TOML on a page to a whole law.

use crate::harness::tls;
use pawl_law::kinds::plugin::Manifest;
use regex_lite::Regex;
use toml::{Table, Value};

const TOP_KEYS: [&str; 7] = ["workspace_root", "listen", "resolver", "approval", "operator", "agent", "domain"];

/// The TOML blocks of a page so far, each laid over those before it.
#[derive(Default)]
pub struct Draft {
    law: Table,
    first_domain: Option<String>,
}

fn table<'a>(within: &'a mut Table, key: &str) -> &'a mut Table {
    within.entry(key).or_insert(Table::new().into()).as_table_mut().unwrap()
}

fn lay_over(below: &mut Table, key: String, value: Value) {
    match value {
        Value::Table(above) if below.get(&key).is_none_or(Value::is_table) => {
            let below = table(below, &key);
            above.into_iter().for_each(|(key, value)| lay_over(below, key, value));
        }
        value => drop(below.insert(key, value)),
    }
}

impl Draft {
    pub fn add(&mut self, block: &str) {
        let named = Regex::new(r"\[domain\.(.+)\]").unwrap().captures(block).map(|found| found[1].to_owned());
        self.first_domain = self.first_domain.take().or(named);
        for (key, value) in block.parse::<Table>().unwrap() {
            let below = match TOP_KEYS.contains(&&*key) {
                true => &mut self.law,
                false => table(table(&mut self.law, "domain"), self.first_domain.as_ref().unwrap()),
            };
            lay_over(below, key, value);
        }
    }

    /// With `coder` if it has no agent, what an agent without a `capacity` lacks, and a `frame` for an unknown grant.
    fn completed(&self) -> Table {
        let mut law = self.law.clone();
        let (mut domains, agents) = (table(&mut law, "domain").clone(), table(&mut law, "agent"));
        if agents.is_empty() {
            table(agents, "coder");
        }
        let (all, uid) = (Vec::from_iter(domains.keys().cloned()), nix::unistd::geteuid().as_raw());
        for (_, agent) in agents.iter_mut() {
            if agent.get("capacity").is_none() {
                let mut whole = toml::toml! { uid = uid
                workspace = "~/shop"
                capacity = 10_000 };
                whole.insert("domains".into(), all.clone().into());
                whole.extend(agent.as_table().unwrap().clone());
                *agent = whole.into();
            }
            for grant in agent["domains"].as_array().unwrap() {
                domains.entry(grant.as_str().unwrap()).or_insert(toml::toml! { kind = "frame" }.into());
            }
        }
        law.insert("domain".into(), domains.into());
        law
    }

    /// Drafts it for the law's imaginary machine, which has every folder and program, and one user and one secret.
    pub fn check(&self) -> Result<(), String> {
        let mut law = self.completed().to_string().replace("\"~/", "\"/home/alice/");
        for (pattern, known) in [(r"\{\{secret\.\w+\}\}", "{{secret.token}}"), (r"(?m)^user = .*", "user = 'alice'")] {
            law = Regex::new(pattern).unwrap().replace_all(&law, known).into();
        }
        pawl_law::testing::try_law(law.as_bytes()).map(drop).map_err(|why| format!("{why}, in:\n{law}"))
    }

    /// A law that reaches no host but a stand-in, which answers 200 to anything, and the `ca.pem` that it names.
    pub fn on_loopback(&self) -> (String, String) {
        let mut law = self.completed();
        table(&mut law, "domain").retain(|_, domain| domain.get("url").is_none());
        let domains = table(&mut law, "domain").iter_mut().map(|(_, domain)| domain.as_table_mut().unwrap());
        let domains = Vec::from_iter(domains.filter(|domain| domain.contains_key("host")));
        let host = |domain: &Table| domain["host"].as_str().unwrap().split(':').next().unwrap().to_owned();
        let hosts = Vec::from_iter(domains.iter().map(|domain| host(domain)));
        let service = tls::listen(&Vec::from_iter(hosts.iter().map(String::as_str)), |wire| {
            while tls::request(wire)?.is_some() {
                tls::reply(wire.get_mut(), "200 OK", b"{}")?;
            }
            Ok(())
        });
        let (port, certificate) = service.unwrap();
        for (domain, host) in domains.into_iter().zip(hosts) {
            domain
                .extend([("host".into(), format!("{host}:{port}").into()), ("address".to_owned(), "127.0.0.1".into())]);
            if !domain.contains_key("tunnel") && !domain.contains_key("tls") {
                domain.insert("ca".into(), "ca.pem".into());
            }
        }
        (law.to_string(), certificate)
    }
}

/// A part of a manifest, at the end of that of `pawl plugin new`.
pub fn check_manifest(block: &str) -> Result<(), String> {
    let start = include_str!("../../plugins/templates/rust/plugin.toml.in").replace("{{id}}", "words");
    Manifest::parse((start + block).as_bytes(), None).map(drop).map_err(|why| why.to_string())
}
