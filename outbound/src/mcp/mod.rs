//! Performs the actions of `mcp` domains that have a `url`. Each agent has its own session with each server.
//!
//! Nothing is sent or heard between calls, so a server cannot announce a change. Instead its tools are listed before
//! every call. That is safe to repeat, so it also finds a session that has expired, and no call is ever sent twice.

mod events;
pub(crate) mod listing;
mod session;

use crate::failure::{Extent, Failure};
use crate::service::Service;
use foldhash::HashMap;
use pawl_actuator::Performed;
use pawl_actuator::mcp::{self, Request};
use pawl_law::kinds::mcp::{Offer, ToolCall};
use session::{Session, Trouble};
use std::sync::{Arc, Mutex, PoisonError};

/// By agent and domain.
#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<(u32, u64), Arc<Place>>>);

/// Calls take turns only to open the session.
#[derive(Default)]
struct Place(tokio::sync::Mutex<Option<Arc<Session>>>);

/// A call that is under way. If it is dropped so, as at its timeout, the server is told.
struct Awaited(Option<(Arc<Session>, u64)>);

impl Drop for Awaited {
    fn drop(&mut self) {
        if let Some((session, id)) = self.0.take() {
            tokio::spawn(async move { session.cancel(id).await });
        }
    }
}

impl Place {
    /// The session, unless it is the `expired` one, or else a new one.
    async fn session(
        &self,
        service: &'static Service,
        expired: Option<&Arc<Session>>,
    ) -> Result<Arc<Session>, Trouble> {
        let mut kept = self.0.lock().await;
        kept.take_if(|kept| expired.is_some_and(|expired| Arc::ptr_eq(kept, expired)));
        match &*kept {
            Some(session) => Ok(session.clone()),
            None => Ok(kept.insert(Session::open(service).await?.into()).clone()),
        }
    }

    /// A session that the server knows, and what it now says of `tool`.
    async fn ready(&self, service: &'static Service, tool: &str) -> Result<(Arc<Session>, Offer), Trouble> {
        let mut session = self.session(service, None).await?;
        let mut offer = session.tools(Some(tool)).await;
        if offer.as_ref().is_err_and(Trouble::is_expiry) {
            session = self.session(service, Some(&session)).await?;
            offer = session.tools(Some(tool)).await;
        }
        // Some servers tell of a lost session in other ways, so one that has failed is not kept.
        if offer.as_ref().is_err_and(|trouble| !trouble.is_outage()) {
            self.0.lock().await.take_if(|kept| Arc::ptr_eq(kept, &session));
        }
        Ok((session, offer?))
    }
}

impl Sessions {
    pub async fn call(&self, service: &'static Service, agent: u32, call: ToolCall) -> Performed {
        let key = (agent, service.domain.id);
        let place = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let session = match place.ready(service, &call.tool).await.map_err(Failure::from) {
            Ok((session, offer)) if mcp::is_as_pinned(service.domain, &call.tool, &offer) => session,
            Ok(_) => return Performed::withheld(),
            Err(failure) if failure.extent == Extent::NotPublic => return service.report(&failure),
            Err(failure) => return service.report(&Failure { extent: Extent::Unsent, ..failure }),
        };
        let (request, id) = (Request::call(&{ call }), session.next_id());
        let mut awaited = Awaited(Some((session.clone(), id)));
        let answer = session.request(&request, id).await.map_err(Failure::from);
        awaited.0 = None;
        match answer.and_then(|answer| mcp::result(&answer, Vec::new()).map_err(Failure::unusable)) {
            Ok(performed) => performed,
            Err(failure) if failure.extent == Extent::Unknown => {
                service.report(&failure);
                mcp::unanswered()
            }
            Err(failure) => service.report(&failure),
        }
    }
}
