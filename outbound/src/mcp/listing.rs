//! For `pawl seal`: asks each remote server of a law for its tools, confined as in the pipeline, and prints them as JSON.

use super::session::Session;
use crate::failure::Failure;
use crate::service::{self, Service};
use crate::shell::policy;
use pawl_law::Law;
use pawl_law::kinds::mcp::Offer;
use pawl_stage::confine::{confine, shed_privileges};
use pawl_stage::system::Login;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, Write};
use tokio::task::JoinSet;
use tokio::time::timeout;

/// What `pawl-outbound list` reads from its standard input. It has no `Debug`, so that no secret is printed by mistake.
#[derive(Serialize, Deserialize)]
pub struct Inquiry {
    /// The file of a law whose tools are yet to be pinned.
    pub law: String,
    /// Those that it sends.
    pub secrets: BTreeMap<String, String>,
    /// In the system deployment, the user that asks.
    pub user: Option<u32>,
}

/// What it prints: by domain, the server's tools or why it has not given them.
pub type Offers = BTreeMap<String, Result<Offer, String>>;

pub(crate) fn list() -> Result<(), Box<dyn Error>> {
    let Inquiry { law, secrets, user } = serde_json::from_reader(io::stdin().lock())?;
    user.map(|user| Login::of(user)?.assume()).transpose()?;
    shed_privileges()?;
    let law = &*Box::leak(Box::new(Law::decode(law.into())?));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let services = service::open(law, &secrets, |domain| domain.mcp().is_some()).await?;
        confine(policy(law))?;
        let ask = |service: &'static Service| async move { (service.domain.name.clone(), offer(service).await) };
        let asked = JoinSet::from_iter(Box::leak(Box::new(services)).values().map(ask));
        let offers = Offers::from_iter(asked.join_all().await);
        Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&offers)?)?)
    })
}

async fn offer(service: &'static Service) -> Result<Offer, String> {
    let listed = timeout(service.timeout(), async {
        let session = Session::open(service).await?;
        session.tools(None).await.map(|offer| (session, offer))
    });
    let listed = listed.await.map_err(|_| "it has not answered within the domain's `timeout`")?;
    let (session, offer) = listed.map_err(|trouble| service.cause(&Failure::from(trouble)))?;
    session.close().await;
    Ok(offer)
}
