//! Seeing a submission through. While it waits for a breaker, a brake or an operator, it has been debited nothing and
//! holds nothing that another request needs.

use crate::admit::Stall;
use crate::brakes::Hold;
use crate::connection::Connection;
use crate::connections::Step;
use crate::core::Stalled;
use crate::pipeline::Handed;
use crate::quota::{Permits, Work};
use crate::request::{Consent, Submission};
use crate::routes::Unanswered;
use crate::shell::Gate;
use pawl_abi::bounds::HOLD_TIME_MAX;
use pawl_abi::oversight::Nonce;
use pawl_abi::{Act, Cause, Reason};
use pawl_stage::now_us;
use std::time::Duration;
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use uuid::Uuid;

/// The body of the reply. Silence if any one request is held for [`HOLD_TIME_MAX`], other than by a question.
pub(crate) async fn submit(
    connection: &Connection,
    mut submission: Submission,
    mut permits: Permits,
) -> Result<Vec<u8>, Unanswered> {
    let (gate, agent, mut patience) = (connection.gate, submission.agent, Patience::default());
    loop {
        let circuits = submission.circuits();
        let work = match submission.has_work() {
            false => Work::None,
            // The calls that wait for it may hold the agent's whole share. Its place as a stream bounds it.
            true if connection.server.get().is_some() => Work::None,
            true if circuits.is_empty() => Work::Local,
            true => Work::Outward,
        };
        gate.quotas.for_requests(agent, submission.requests.len(), work, &mut permits).await;
        gate.room.wait_for(|| gate.pipeline.disk_bytes() + submission.disk_bytes).await;
        if !gate.pipeline.pass_breakers(&circuits) {
            patience.step_aside(connection, agent, &mut permits).await?;
            patience.bear(gate.pipeline.await_breakers(&circuits)).await?;
            connection.enter(Step::Held);
            continue;
        }
        connection.enter(Step::InFlight);
        let rulings = gate.pipeline.ruled.notified();
        let (handed, returned) = gate.pipeline.submit(submission, permits).await.ok_or(Unanswered::Silence)?;
        let Stalled { submission: stalled, place, stall } = match handed {
            Handed::Reply(reply) => {
                connection.reply_permits.set(returned.for_reply());
                return Ok(reply);
            }
            Handed::Back(stalled) => *stalled,
        };
        (submission, permits) = (stalled, returned);
        if std::mem::replace(&mut patience.place, place) != place {
            patience.deadline = None;
        }
        patience.step_aside(connection, agent, &mut permits).await?;
        match stall {
            Stall::Brake(Hold { until_us, notice }) => {
                notice.iter().for_each(|notice| gate.notices.give(gate.law.agent_name(agent), notice));
                let pause = Duration::from_micros(until_us.saturating_sub(now_us()));
                let _ = patience.bear(timeout(pause.min(2 * HOLD_TIME_MAX), rulings)).await?;
            }
            Stall::Operator => {
                let slot = patience.bear(gate.quotas.for_question(agent)).await?;
                ask(gate, &mut submission, place, slot).await.ok_or(Unanswered::Silence)?;
                patience.deadline = None;
            }
        }
        connection.enter(Step::Held);
    }
}

/// How long the request at `place` may still be held.
#[derive(Default)]
struct Patience {
    place: usize,
    deadline: Option<Instant>,
}

impl Patience {
    async fn bear<T>(&mut self, wait: impl Future<Output = T>) -> Result<T, Unanswered> {
        let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + HOLD_TIME_MAX);
        timeout_at(deadline, wait).await.ok().filter(|_| Instant::now() < deadline).ok_or(Unanswered::Silence)
    }

    async fn step_aside(
        &mut self,
        connection: &Connection,
        agent: u32,
        permits: &mut Permits,
    ) -> Result<(), Unanswered> {
        connection.enter(Step::Waiting);
        self.bear(connection.gate.quotas.park(agent, permits)).await
    }
}

/// Puts the request at `place` to the operators, and marks it with their answer. `None` if the gate is stopping.
async fn ask(
    gate: &'static Gate,
    submission: &mut Submission,
    place: usize,
    slot: Option<SemaphorePermit<'static>>,
) -> Option<()> {
    let (turn, request) = (submission.turn.clone(), submission.requests.get_mut(place)?);
    let claim = request.claim(submission.agent);
    let (id, mut answer) = gate.pipeline.with_desk(|desk, out| desk.ask(claim, turn, request.bytes.clone(), out))?;
    let _open = Open { gate, id, slot, asked: Instant::now() };
    gate.pipeline.asked.notify_waiters();
    let (agent, domain) = (gate.law.agent_name(claim.agent), gate.law.domain_name(claim.domain_id).unwrap_or_default());
    tracing::info!("{agent} waits for an approval in {domain}: pawl approve {}", Uuid::from_bytes(id));

    match timeout(Duration::from_secs(gate.law.approval.timeout_seconds), &mut answer).await {
        Ok(Ok(terms)) if terms.act() == Some(Act::Approve) => {
            request.consent = Consent::Given { question: id, expires_us: terms.expires_us };
        }
        Ok(Ok(_)) => request.unlawful = Some(Reason::Denied),
        // A revocation or a stop has ended it, and its admission will find which.
        Ok(Err(_)) => {}
        Err(_) => {
            gate.pipeline.with_desk(|desk, out| desk.lapse(id, Cause::TimedOut, out.actuator))?;
            // With nobody there, a batch does not wait as long again for each of its other questions.
            let unasked = submission.requests.iter_mut().skip(place);
            let unasked = unasked.filter(|request| request.consent != Consent::Needless);
            unasked.for_each(|request| request.unlawful = request.unlawful.or(Some(Reason::Unapproved)));
        }
    }
    Some(())
}

/// Withdraws its question if the agent hangs up.
struct Open {
    gate: &'static Gate,
    id: Nonce,
    slot: Option<SemaphorePermit<'static>>,
    asked: Instant,
}

impl Drop for Open {
    fn drop(&mut self) {
        if self.gate.pipeline.with_desk(|desk, out| desk.lapse(self.id, Cause::Withdrawn, out.actuator)) == Some(true) {
            // A question costs nothing, so hanging up must not be a way to fill the log or the operators' chat.
            let (slot, free) = (self.slot.take(), self.asked + HOLD_TIME_MAX);
            tokio::spawn(async move { (sleep_until(free).await, drop(slot)) });
        }
    }
}
