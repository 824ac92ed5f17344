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
use pawl_abi::bounds::{HOLD_TIME_MAX, INLINE_RESULT_BYTES_MAX};
use pawl_abi::oversight::Nonce;
use pawl_abi::{Act, Cause, Reason};
use pawl_stage::now_us;
use std::time::Duration;
use tokio::sync::SemaphorePermit;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use uuid::Uuid;

/// How long an unanswered question counts against its agent. A request that waits for its slot outlasts that.
const SLOT_TIME_MIN: Duration = Duration::from_secs(HOLD_TIME_MAX.as_secs() - 5);
const NO_SLOT: &str = "has as many questions unanswered as it may, so another waits to be asked";
const NO_ROOM: &str = "has more waiting at the gate than there is room for, so a request has ended in silence";

/// The body of the reply. Silence if any one request is held for [`HOLD_TIME_MAX`], other than by a question.
pub(crate) async fn submit(
    connection: &Connection,
    mut submission: Submission,
    mut permits: Permits,
) -> Result<Vec<u8>, Unanswered> {
    let (gate, agent, mut patience, mut slot) = (connection.gate, submission.agent, Patience::default(), None);
    permits.ahead = gate.pipeline.send_ahead(&mut submission).await;
    loop {
        let circuits = submission.circuits();
        let work = match submission.has_work() {
            _ if connection.server.get().is_some() => Work::OfServer,
            false => Work::None,
            true if circuits.is_empty() => Work::Local,
            true => Work::Outward,
        };
        if submission.leash.is_some() && permits.stream.is_none() {
            permits.stream = gate.quotas.for_stream(agent).await;
        }
        gate.quotas.for_requests(agent, submission.requests.len(), work, &mut permits).await;
        gate.room.wait_for(|| gate.pipeline.disk_bytes() + submission.disk_bytes).await;
        if !gate.pipeline.pass_breakers(&circuits) {
            step_aside(gate, &submission, &mut permits)?;
            patience.bear(gate.pipeline.await_breakers(&circuits)).await?;
            continue;
        }
        connection.enter(Step::InFlight);
        let ruling = gate.pipeline.ruled.notified();
        let (handed, returned) = gate.pipeline.submit(submission, permits).await.ok_or(Unanswered::Silence)?;
        let Stalled { submission: stalled, place, stall } = match handed {
            Handed::Answered(answer) => {
                connection.reply_permits.set(returned.for_reply());
                return match answer.bytes() {
                    ..=INLINE_RESULT_BYTES_MAX => Ok(answer.body()),
                    _ => spawn_blocking(move || answer.body()).await.or(Err(Unanswered::Silence)),
                };
            }
            Handed::Back(stalled) => *stalled,
        };
        (submission, permits) = (stalled, returned);
        if std::mem::replace(&mut patience.place, place) != place {
            patience.deadline = None;
        }
        step_aside(gate, &submission, &mut permits)?;
        let tell = |notice| {
            let cost = submission.requests.get(place).map(|request| request.magnitude);
            gate.notices.give(gate.law.agent_name(agent), notice, cost);
        };
        connection.enter(if matches!(stall, Stall::Brake(Hold::Time { .. })) { Step::Held } else { Step::Waiting });
        match (stall, slot.take()) {
            (Stall::Brake(Hold::Verdict), _) => {}
            (Stall::Brake(Hold::Time { until_us, notice }), _) => {
                notice.into_iter().for_each(tell);
                let _ =
                    patience.bear(timeout(Duration::from_micros(until_us.saturating_sub(now_us())), ruling)).await?;
            }
            (Stall::Brake(Hold::Ruling { notice }), _) => {
                tell(notice);
                patience.bear(ruling).await?;
            }
            // Much may change before there is a slot, so with one it is admitted afresh.
            (Stall::Operator, None) => {
                gate.quotas.has_all_its_questions(agent).then(|| tell(NO_SLOT));
                slot = patience.bear(gate.quotas.for_question(agent)).await?;
            }
            (Stall::Operator, Some(slot)) => {
                ask(gate, &mut submission, place, slot).await.ok_or(Unanswered::Silence)?;
                patience.deadline = None;
            }
        }
        connection.enter(Step::Held);
    }
}

fn step_aside(gate: &'static Gate, submission: &Submission, permits: &mut Permits) -> Result<(), Unanswered> {
    if gate.quotas.park(submission.agent, submission.result_bytes(), permits) {
        return Ok(());
    }
    gate.notices.give(gate.law.agent_name(submission.agent), NO_ROOM, None);
    Err(Unanswered::Silence)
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
}

/// Puts the request at `place` to the operators, and marks it with their answer. `None` if the gate is stopping.
async fn ask(
    gate: &'static Gate,
    submission: &mut Submission,
    place: usize,
    slot: SemaphorePermit<'static>,
) -> Option<()> {
    let (turn, request) = (submission.turn.clone(), submission.requests.get_mut(place)?);
    let claim = request.claim(submission.agent);
    let (id, mut answer) = gate.pipeline.with_desk(|desk, out| desk.ask(claim, turn, request.bytes.clone(), out))?;
    let mut open = Open { gate, id, cause: Cause::Withdrawn, slot: Some(slot), asked: Instant::now() };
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
            open.cause = Cause::TimedOut;
            // With nobody there, a batch does not wait as long again for each of its other questions.
            let unasked = submission.requests.iter_mut().skip(place);
            let unasked = unasked.filter(|request| request.consent != Consent::Needless);
            unasked.for_each(|request| request.unlawful = request.unlawful.or(Some(Reason::Unapproved)));
        }
    }
    Some(())
}

/// A question that has been asked. Dropping it ends it, unless something else has.
struct Open {
    gate: &'static Gate,
    id: Nonce,
    cause: Cause,
    slot: Option<SemaphorePermit<'static>>,
    asked: Instant,
}

impl Drop for Open {
    fn drop(&mut self) {
        if self.gate.pipeline.with_desk(|desk, out| desk.lapse(self.id, self.cause, out.actuator)) == Some(true) {
            // A question costs nothing, so those that nobody answers must not fill the log or the operators' chat.
            let (slot, free) = (self.slot.take(), self.asked + SLOT_TIME_MIN);
            tokio::spawn(async move { (sleep_until(free).await, drop(slot)) });
        }
    }
}
