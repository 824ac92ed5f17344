//! The operators' socket. Whoever may connect is shown what waits; only a signature changes anything.

use crate::shell::{Gate, PAUSE};
use pawl_abi::item::put;
use pawl_abi::oversight::{Listed, Ruled, Ruling, Session};
use pawl_abi::wire::{OPERATOR_TO_GATE, VERSION};
use pawl_stage::async_link::AsyncLink;
use pawl_stage::{Fault, Stream};
use std::collections::VecDeque;
use std::pin::pin;
use tokio::net::UnixListener;
use tokio::task::{JoinHandle, spawn_local};

/// One more closes the oldest, so that there is always room to pause an agent.
const SESSIONS_MAX: usize = 32;

pub(crate) async fn accept(gate: &'static Gate, listener: UnixListener) {
    let mut sessions = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok(stream) = listener.accept().await.and_then(|(stream, _)| Stream::new(stream.into_std()?)) else {
            tokio::time::sleep(PAUSE).await;
            continue;
        };
        sessions.retain(|session| !session.is_finished());
        sessions.drain(..usize::from(sessions.len() == SESSIONS_MAX)).for_each(|oldest| oldest.abort());
        sessions.push_back(spawn_local(serve(gate, AsyncLink::over(stream, OPERATOR_TO_GATE))));
    }
}

/// Any fault ends this session alone.
async fn serve(gate: &'static Gate, mut link: AsyncLink) -> Result<(), Fault> {
    let start = gate.pipeline.with_desk(|desk, _| desk.start).ok_or(Fault::LinkBroken)?;
    put(&mut link.outbox, &Session { version: VERSION, start }, &[gate.law.file()]);
    loop {
        link.exchange().await?;
        while let Some(item) = link.inbox.take()? {
            let Some(ruling) = item.get::<Ruling>() else { return watch(gate, link).await };
            // A task of its own sees the ruling through, even if this session is closed.
            let ruled = spawn_local(gate.pipeline.rule(ruling)).await.ok().flatten().ok_or(Fault::LinkBroken)?;
            let rejection = ruled.err().map_or(0, |rejection| rejection.code().into());
            put(&mut link.outbox, &Ruled { nonce: ruling.terms.nonce, rejection }, &[]);
        }
    }
}

async fn watch(gate: &Gate, mut link: AsyncLink) -> Result<(), Fault> {
    let (mut after_us, mut listed) = (0, Some(Listed {}));
    loop {
        let asked = pin!(gate.pipeline.asked.notified());
        for question in gate.pipeline.with_desk(|desk, _| desk.questions(after_us)).ok_or(Fault::LinkBroken)? {
            after_us = question.ask.expires_us;
            put(&mut link.outbox, &question.ask, &[&question.turn, &question.request]);
            link.flush().await?;
        }
        listed.take().iter().for_each(|listed| put(&mut link.outbox, listed, &[]));
        tokio::select! {
            () = asked => {}
            // A watcher has no more to say, so this is its end.
            _ = link.exchange() => return Ok(()),
        }
    }
}
