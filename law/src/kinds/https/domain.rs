//! The settings of an `https` domain.

use super::{Cost, Origin, Route, path};
use crate::draft::table::{Table, suggestion};
use crate::{Change, Host, LawError, template};
use pawl_abi::bounds::CALL_TIME_MAX;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const TIMEOUT_SECONDS_DEFAULT: u64 = 60;
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/// What any agent may set.
const USUAL_HEADERS: [&str; 6] =
    ["accept", "content-type", "idempotency-key", "if-match", "if-none-match", "user-agent"];
/// They say where a request goes or how its bytes are read, which only Pawl may.
#[rustfmt::skip]
const OWN_HEADERS: &[&str] = &[
    "accept-encoding", "connection", "content-encoding", "content-length", "expect", "host", "keep-alive",
    "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
];
/// With these an agent would hold a credential, pass the law's methods and paths, or fetch a secret in pieces.
#[rustfmt::skip]
const LAW_HEADERS: &[&str] = &[
    "accept-charset", "authorization", "cookie", "range", "x-api-key", "x-forwarded-host", "x-http-method",
    "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url",
];
/// A header whose name ends so is taken to hold a credential.
pub(crate) const CREDENTIAL_ENDINGS: [&str; 6] = ["authorization", "cookie", "key", "password", "secret", "token"];
/// They need a look inside the traffic.
const REQUEST_KEYS: [&str; 8] = ["methods", "paths", "base", "headers", "allow_headers", "ca", "tls", "cost_per_kib"];

/// The settings of an `https` domain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpsDomain {
    /// What it is for, in the operator's words.
    pub description: Option<String>,
    /// Where it leads.
    pub origin: Origin,
    /// Whether it gives connections, and no requests.
    pub tunnel: bool,
    /// The methods that it allows.
    pub methods: BTreeSet<String>,
    /// The patterns of the paths that it allows.
    pub paths: BTreeSet<String>,
    /// What goes before each path. It may name secrets.
    pub base: String,
    /// What each request carries, by its name in lower case. They may name secrets.
    pub headers: BTreeMap<String, String>,
    /// The headers that an agent may set besides the usual ones.
    pub allow_headers: BTreeSet<String>,
    /// How long a reply may take, or a streamed one may pause.
    pub timeout_seconds: u64,
    /// What a request costs.
    pub cost: Cost,
}

impl HttpsDomain {
    #[rustfmt::skip]
    pub(crate) const KEYS: &[&str] = &[
        "host", "address", "ca", "tls", "tunnel", "methods", "paths", "base", "headers", "allow_headers", "description",
        "timeout", "cost", "cost_per_kib", "max_magnitude",
    ];

    pub(crate) fn parse(table: &Table<'_>, host: &dyn Host) -> Result<Self, LawError> {
        let (tunnel, cost) = (table.flag("tunnel")?.unwrap_or(false), Cost::parse(table)?);
        let priced = matches!(cost, Cost::Field { .. }).then_some("cost");
        if let Some(key) = REQUEST_KEYS.into_iter().find(|key| table.has(key)).or(priced).filter(|_| tunnel) {
            let message =
                format!("Pawl does not look into a tunnel, so this `{key}` cannot hold; remove it or `tunnel`");
            return Err(table.error(key, message));
        }
        let base = table.text("base")?.unwrap_or_default();
        require_secrets(base, host).map_err(|why| table.error("base", why))?;
        let sample = template::fill(base, |_| Some("x")).unwrap_or_default();
        if !base.is_empty() && (path::normal(&sample).as_ref() != Some(&sample) || sample.ends_with('/')) {
            return Err(table.error("base", r#"`base` is a plain path with no slash at its end, such as "/api/v2""#));
        }
        Ok(Self {
            description: table.text("description")?.map(str::to_owned),
            origin: Origin::parse(table, host)?,
            tunnel,
            methods: listed(table, "methods", "GET", method)?,
            paths: listed(table, "paths", "/**", pattern)?,
            base: base.to_owned(),
            headers: headers(table, host)?,
            allow_headers: each(table, "allow_headers", |name| header_name(name, LAW_HEADERS))?,
            timeout_seconds: timeout_seconds(table)?,
            cost,
        })
    }

    /// Whether an agent may set the header `name`, which is in lower case.
    pub fn passes(&self, name: &str) -> bool {
        (USUAL_HEADERS.contains(&name) || self.allow_headers.contains(name)) && !self.headers.contains_key(name)
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.methods.iter().all(|method| ["GET", "HEAD", "OPTIONS"].contains(&method.as_str()))
    }

    pub(super) fn passed_headers(&self) -> impl Iterator<Item = &str> {
        USUAL_HEADERS.into_iter().chain(self.allow_headers.iter().map(String::as_str)).filter(|name| self.passes(name))
    }

    pub(crate) fn route(&self) -> Route<'_> {
        let Self { origin, base, headers, timeout_seconds, tunnel, .. } = self;
        Route { origin, path: base, headers, timeout_seconds: *timeout_seconds, is_tunnel: *tunnel }
    }

    pub(crate) fn changes_from(&self, old: &Self) -> Vec<Change> {
        let described = (self.description != old.description).then(|| "description is different".into());
        let allows = ["allows", "no longer allows"];
        let lists = [
            self.route().changes_from(old.route(), "base"),
            Vec::from_iter(described.map(Change::narrowing)),
            Change::of_sets(&old.methods, &self.methods, allows, true),
            Change::of_sets(&old.paths, &self.paths, allows, true),
            Change::of_sets(&old.allow_headers, &self.allow_headers, allows, true),
            self.cost.changes_from(&old.cost),
        ];
        lists.concat()
    }
}

pub(crate) fn timeout_seconds(table: &Table<'_>) -> Result<u64, LawError> {
    Ok(table.seconds("timeout", CALL_TIME_MAX)?.unwrap_or(TIMEOUT_SECONDS_DEFAULT))
}

type Check = fn(&str) -> Result<String, String>;

fn each(table: &Table<'_>, key: &str, check: Check) -> Result<BTreeSet<String>, LawError> {
    table.texts(key)?.into_iter().map(|(line, text)| check(text).map_err(|why| LawError::new(line, why))).collect()
}

fn listed(table: &Table<'_>, key: &str, default: &str, check: Check) -> Result<BTreeSet<String>, LawError> {
    match each(table, key, check)? {
        _ if !table.has(key) => Ok([default.to_owned()].into()),
        listed if listed.is_empty() => Err(table.error(key, format!("`{key}` allows nothing; list at least one"))),
        listed => Ok(listed),
    }
}

fn method(text: &str) -> Result<String, String> {
    let method = text.to_ascii_uppercase();
    let unknown = || format!("{text:?} is not one of the methods {}", METHODS.join(", "));
    if METHODS.contains(&&*method) { Ok(method) } else { Err(unknown()) }
}

fn pattern(text: &str) -> Result<String, String> {
    let normal = path::normal(text).filter(|normal| path::is_pattern(normal) && !text.contains(['{', '}']));
    normal.ok_or_else(|| {
        format!(
            r#"{text:?} is not a pattern of paths, such as "/repos/*/issues/**"; start with a slash, leave out any query, and write * for one whole segment and ** for all the rest"#
        )
    })
}

fn header_name(text: &str, barred: &[&str]) -> Result<String, String> {
    let name = text.to_ascii_lowercase();
    // Some servers take an underscore for a dash.
    let dashed = name.replace('_', "-");
    if name.is_empty() || !dashed.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        Err(format!("{text:?} is not a header's name; use letters, digits and dashes"))
    } else if OWN_HEADERS.contains(&&*dashed) {
        Err(format!("Pawl sets the header {text} itself; remove it"))
    } else if barred.contains(&&*dashed) {
        Err(format!("an agent may not set {text}; if the service needs it, give it a value in `headers`"))
    } else {
        Ok(name)
    }
}

/// Whether `value` can be a header's.
pub(super) fn is_header_value(value: &str) -> bool {
    !value.contains(char::is_control)
}

pub(crate) fn headers(table: &Table<'_>, host: &dyn Host) -> Result<BTreeMap<String, String>, LawError> {
    let mut headers = BTreeMap::new();
    let Some(table) = table.table("headers", r#"headers.Authorization = "Bearer {{secret.NAME}}""#)? else {
        return Ok(headers);
    };
    for (line, key) in table.keys() {
        let (error, value) = (|why| LawError::new(line, why), table.text(key)?.unwrap_or_default());
        let name = header_name(key, &[]).map_err(error)?;
        require_secrets(value, host).map_err(error)?;
        if !is_header_value(value) {
            return Err(error(format!("the value of {key} has a line break or another control character; remove it")));
        }
        require_no_credential(&name, value).map_err(error)?;
        if headers.insert(name, value.to_owned()).is_some() {
            return Err(error(format!("the header {key} is set twice; remove one")));
        }
    }
    Ok(headers)
}

/// A header or a parameter that is named like a credential must take it from the vault.
pub(crate) fn require_no_credential(name: &str, value: &str) -> Result<(), String> {
    let name = name.to_ascii_lowercase();
    if CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending)) && template::secrets(value).next().is_none() {
        let fix = "keep it with `pawl secret set NAME`, and write {{secret.NAME}} here";
        return Err(format!("the law is copied into the frame log, so it must hold no credential; {fix}"));
    }
    Ok(())
}

/// Everything in double braces must be a secret that the vault has.
pub(crate) fn require_secrets(text: &str, host: &dyn Host) -> Result<(), String> {
    if text.matches("{{").count() != template::secrets(text).count() {
        return Err(format!("only a secret can be filled in here, written {{{{secret.NAME}}}}; mend {text:?}"));
    }
    template::secrets(text).try_for_each(|name| match host.secret_names()? {
        known if known.iter().any(|known| known == name) => Ok(()),
        known => {
            let fix = suggestion(name, known.iter().map(String::as_str));
            Err(format!("there is no secret {name:?}{}", fix.unwrap_or(format!("; run `pawl secret set {name}`"))))
        }
    })
}
