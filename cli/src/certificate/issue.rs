//! Making keys and certificates. Each signs itself and can sign no other, so trusting one trusts nothing else.

use anyhow::Result;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{CertificateParams, DnType, IsCa, KeyPair, date_time_ymd};
use sha2::{Digest, Sha256};
use std::time::Duration;

/// A certificate is valid from this long before it is made, since clocks differ.
const CLOCK_SKEW: Duration = Duration::from_hours(24);

/// A new P-256 key and its certificate, in PEM.
pub struct Issued {
    pub key: String,
    pub certificate: String,
    /// Of the certificate's DER, in hex.
    pub sha256: String,
}

/// For an agent. Both times count from 1970.
pub fn for_agent(name: &str, now: Duration, expires: Duration) -> Result<Issued> {
    let mut params = CertificateParams::default();
    params.extended_key_usages.push(ClientAuth);
    params.not_after = date_time_ymd(1970, 1, 1) + expires;
    sign(params, name, now)
}

/// For the gate. It never expires: each client holds this very certificate, and drops it when given another.
pub fn for_gate(names: &[String], now: Duration) -> Result<Issued> {
    let mut params = CertificateParams::new(names)?;
    params.extended_key_usages.push(ServerAuth);
    params.not_after = date_time_ymd(9999, 12, 31);
    // A client that trusts an old and a new one finds each by its subject.
    sign(params, &format!("Pawl gate {:.16}", crate::seal::random_hex()?), now)
}

fn sign(mut params: CertificateParams, subject: &str, now: Duration) -> Result<Issued> {
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = date_time_ymd(1970, 1, 1) + now.saturating_sub(CLOCK_SKEW);
    params.is_ca = IsCa::ExplicitNoCa;
    let key = KeyPair::generate()?;
    let certificate = params.self_signed(&key)?;
    let sha256 = hex::encode(Sha256::digest(certificate.der()));
    Ok(Issued { key: key.serialize_pem(), certificate: certificate.pem(), sha256 })
}
