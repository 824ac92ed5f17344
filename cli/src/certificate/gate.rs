//! The gate's own key and certificate, which share one file. `pawl seal` keeps it fit for the law.

use super::{issue, now, provider};
use anyhow::{Context, Result};
use pawl_law::{Change, Law, Listen, Sealed};
use pawl_stage::Home;
use pawl_stage::disk::{Disk, RealDisk};
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use std::{fs, io};

/// A new file, not yet written.
pub struct Replacement(String);

impl Replacement {
    /// The file that `law` needs, if any. Only a new law restarts the gate, which reads the file once, so an unchanged
    /// law then comes back with the next serial.
    pub fn for_law(home: &Home, law: Law, previous: Option<&Law>) -> Result<(Law, Option<Self>)> {
        let file = Self::needed(home, &law.listen)?;
        if file.is_none() || previous.is_none_or(|previous| previous.digest() != law.digest()) {
            return Ok((law, file));
        }
        let serial = law.serial.checked_add(1).context("this deployment has had its last law")?;
        Ok((Law::decode(Sealed { serial, ..Sealed::clone(&law) }.encode()?)?, file))
    }

    /// One is needed if the law has `listen.tls`, and the file is missing, is damaged or lacks one of the names.
    pub fn needed(home: &Home, listen: &Listen) -> Result<Option<Self>> {
        let path = home.gate_tls();
        match listen.tls.map(|_| fs::read(&path)) {
            None => return Ok(None),
            Some(Ok(pem)) if require_fit(&pem, &listen.names).is_ok() => return Ok(None),
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => {
                return Err(error).with_context(|| format!("cannot read {path:?}"));
            }
            Some(_) => {}
        }
        let issued = issue::for_gate(&listen.names, now()).context("cannot make the gate's certificate")?;
        Ok(Some(Self(issued.key + &issued.certificate)))
    }

    pub fn write(&self, home: &Home) -> Result<()> {
        let path = home.gate_tls();
        RealDisk.write_new(&path, self.0.as_bytes()).map(drop).with_context(|| format!("cannot write {path:?}"))
    }

    /// What it means for the operator.
    pub fn change(&self) -> Change {
        let fix = "a client that holds an earlier one needs what `pawl certificate --gate` prints";
        Change { widens: false, text: format!("the gate has a new certificate; {fix}") }
    }
}

fn require_fit(pem: &[u8], names: &[String]) -> Result<()> {
    let (certificate, key) = (CertificateDer::from_pem_slice(pem)?, PrivateKeyDer::from_pem_slice(pem)?);
    let parsed = ParsedCertificate::try_from(&certificate)?;
    for name in names {
        verify_server_name(&parsed, &name.as_str().try_into()?)?;
    }
    CertifiedKey::from_der(vec![certificate.clone()], key, &provider())?;
    Ok(())
}

/// The certificate alone, in PEM. It is written anew from its DER, so no part of the key can come along.
pub fn certificate(home: &Home) -> Result<String> {
    let path = home.gate_tls();
    let der = CertificateDer::from_pem_file(&path)
        .with_context(|| format!("cannot use {path:?}, which `pawl seal` writes"))?;
    Ok(pem::encode_config(
        &pem::Pem::new("CERTIFICATE", der.to_vec()),
        pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF),
    ))
}
