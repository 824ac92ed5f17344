//! Storms: many agents work while stages are killed and frozen at random. Then what they heard is held against the log.
//!
//! `PAWL_STORM_KILLS` sets the length. `PAWL_STORM_SEED` sets the choices, though not the timing.

mod agent;
mod reckoning;

use crate::harness::*;
use agent::{Agent, Load};
use fastrand::Rng;
use nix::sys::signal::Signal;
use nix::sys::socket::{setsockopt, sockopt::SndBuf};
use pawl_abi::bounds::BATCH_REQUESTS_MAX;
use pawl_stage::Stage;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use std::fs;
use std::thread::{scope, sleep};
use std::time::Duration;

const AGENTS: usize = 12;
/// Each agent has one connection that retries with a key, and one that never retries.
const CONNECTIONS: usize = 2 * AGENTS;
/// The longest pause between two blows.
const PAUSE_MAX: Duration = Duration::from_millis(20);

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().unwrap())
}

/// The first half run out at different moments of the storm, and the others never do.
fn capacity(agent: usize, kills: u64) -> u64 {
    if agent < AGENTS / 2 { kills << (2 * agent) } else { 1_000_000_000_000 }
}

fn deployment(kills: u64) -> Deployment {
    let agents = (0..AGENTS).map(|agent| {
        let capacity = capacity(agent, kills);
        format!("agent.a{agent} = {{ workspace = '{{dir}}/ws', capacity = {capacity}, domains = ['pay', 'files'] }}\n")
    });
    let domains = "domain.pay = { kind = 'frame' }\ndomain.files = { kind = 'files', write = true }\n";
    let deployment = Deployment::new(&(agents.collect::<String>() + domains));
    (0..AGENTS).for_each(|agent| deployment.write(&format!("ws/a{agent}"), "$"));
    deployment
}

fn pause(random: &mut Rng) {
    sleep(PAUSE_MAX.mul_f64(random.f64()));
}

/// Kills stages `kills` times, and calls `at_each_start` whenever the five are ready.
fn rage(up: &mut Running, load: &Load, kills: u64, random: &mut Rng, at_each_start: fn(&Running)) {
    let any_stage = |random: &mut Rng| random.choice(Stage::START_ORDER).unwrap();
    let mut kills_left = kills;
    while kills_left > 0 {
        at_each_start(up);
        load.wait_for_replies();
        // A frozen stage lets work pile up before it. Some thaw, and some are still frozen when the kill comes.
        if random.bool() {
            let frozen = any_stage(random);
            up.signal(frozen, Signal::SIGSTOP);
            pause(random);
            if random.u8(..4) > 0 {
                up.signal(frozen, Signal::SIGCONT);
            } else {
                // The others might all wait on the frozen one, so it is the one to go.
                up.signal(frozen, Signal::SIGKILL);
                kills_left -= 1;
                up.wait_for("pawl: ready");
                continue;
            }
        }
        pause(random);
        up.signal(any_stage(random), Signal::SIGKILL);
        kills_left -= 1;
        up.wait_for("restarting");
        // Some starts are hit too, while they recover.
        if kills_left > 0 && random.u8(..4) == 0 {
            let starting = any_stage(random);
            eventually("the stage is starting", || up.find_stage(starting).is_some());
            pause(random);
            up.signal(starting, Signal::SIGKILL);
            kills_left -= 1;
            up.wait_for("restarting");
        }
        up.wait_for("pawl: ready");
    }
    load.wait_for_replies();
}

fn storm(at_each_start: fn(&Running)) {
    let (kills, seed) = (setting("PAWL_STORM_KILLS", 20), setting("PAWL_STORM_SEED", 1));
    println!("{kills} kills from seed {seed}");
    let (deployment, load, mut random) = (deployment(kills), Load::default(), Rng::with_seed(seed));
    let (up, actions) = scope(|scope| {
        // A failure in here drops both, which lets the agents' threads end.
        let (mut up, working) = (deployment.up(), load.begin());
        let agents = (0..CONNECTIONS).map(|connection| Agent::new(&deployment, &load, connection, random.fork()));
        let threads: Vec<_> = agents.map(|agent| scope.spawn(|| agent.work())).collect();
        rage(&mut up, &load, kills, &mut random, at_each_start);
        drop(working);
        (up, threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect::<Vec<_>>())
    });
    // Requests whose agents hung up may still be queued. The gate takes connections in order, so this one is the last.
    assert!(!deployment.client().may(&pay(1)));
    let said = up.stop();
    assert_eq!(said.matches("restarting").count() as u64, kills, "a stage fell by itself: {said}");

    let spent = reckoning::reckon(&deployment, &actions);
    let up = deployment.up();
    for (agent, spent) in spent.into_iter().enumerate() {
        let left = capacity(agent, kills).checked_sub(spent).unwrap_or_else(|| panic!("a{agent} spent {spent}"));
        let verdicts = deployment.client_as(&format!("a{agent}")).verdicts(&[pay(left + 1), pay(left)]);
        assert_eq!(verdicts, [false, left > 0], "by the log, a{agent} has {left} left");
    }
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn no_kill_overspends_repeats_an_effect_or_loses_a_record() {
    storm(|_| ());
}

/// Borrows each socket that the stages hold, and gives it the smallest buffer that the kernel allows.
fn shrink_socket_buffers(up: &Running) {
    for pid in Stage::START_ORDER.map(|stage| up.stage(stage)) {
        let process = pidfd_open(Pid::from_raw(pid.as_raw()).unwrap(), PidfdFlags::empty()).unwrap();
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().filter_map(|entry| {
            let number = entry.ok()?.file_name().to_str()?.parse().ok()?;
            pidfd_getfd(&process, number, PidfdGetfdFlags::empty()).ok()
        });
        let shrunk = descriptors.filter(|descriptor| setsockopt(descriptor, SndBuf, &0).is_ok()).count();
        assert!(shrunk >= 2, "every stage has two links or more");
    }
}

#[test]
#[ignore = "needs root: make test-full"]
fn the_same_holds_with_socket_buffers_at_their_minimum() {
    storm(shrink_socket_buffers);
}

#[test]
#[ignore = "needs root: make test-full"]
fn a_membrane_that_stalls_behind_a_full_socket_causes_no_mismatch() {
    // Under this brake a batch sets out whole, and so fills the socket.
    let deployment = Deployment::new(&ample_law().replace("[agent.me]", "[agent.me]\nunattended = 10_000"));
    let (up, mut client) = (deployment.up(), deployment.client());
    shrink_socket_buffers(&up);
    up.signal(Stage::Actuator, Signal::SIGSTOP);
    client.send(&vec![pay(1); BATCH_REQUESTS_MAX].into());
    eventually("all are debited", || deployment.debits() == BATCH_REQUESTS_MAX);
    // For the verdicts to reach the gate, and then for the actuator to give up on any frame that it lacks.
    sleep(Duration::from_secs(1));
    up.signal(Stage::Membrane, Signal::SIGSTOP);
    up.signal(Stage::Actuator, Signal::SIGCONT);
    sleep(Duration::from_secs(12));
    up.signal(Stage::Membrane, Signal::SIGCONT);
    assert!(client.receive().unwrap().as_array().unwrap().iter().all(is_authorized));
    assert!(!up.stop().contains("restarting"));
    assert_eq!(deployment.frames_logged(), BATCH_REQUESTS_MAX);
}
