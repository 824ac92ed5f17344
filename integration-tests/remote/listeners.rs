//! How the gate comes by its sockets.

use super::site::{Site, connect, free_address};
use crate::harness::{Deployment, Stages, is_authorized, pay};
use nix::sys::signal::Signal;
use pawl_stage::{Socket, Stage, socket};
use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;

fn unix(deployment: &Deployment, which: Socket) -> OwnedFd {
    socket::listen(&deployment.home.socket(which), 0o600).unwrap().into()
}

fn tcp(address: SocketAddr) -> OwnedFd {
    TcpListener::bind(address).unwrap().into()
}

#[test]
fn the_gate_tells_its_sockets_apart_in_any_order() {
    let site = Site::new();
    let mut stages = Stages::new(&site.deployment);
    assert!(Stage::START_ORDER[..4].iter().all(|&stage| stages.start(stage)));
    let (low, high) = (site.tcp.min(site.tls), site.tcp.max(site.tls));
    let [operator, gate] = [Socket::Operator, Socket::Gate].map(|which| unix(&site.deployment, which));
    stages.spawn_with(Stage::Gate, vec![operator, tcp(high), tcp(low), gate]);
    assert_eq!(site.deployment.client().get("/tools")["agent"], "local");
    assert_eq!(site.over_tcp().with(&site.token()).get("/tools")["agent"], "bearer");
    assert_eq!(site.over_tls(Some(&site.far)).get("/tools")["agent"], "far");
}

#[test]
fn a_missing_listener_or_one_that_the_law_does_not_name_stops_the_start() {
    let site = Site::new();
    let mut stages = Stages::new(&site.deployment);
    let (gate, tls, plain) = (unix(&site.deployment, Socket::Gate), tcp(site.tls), tcp(site.tcp));
    let operator = unix(&site.deployment, Socket::Operator);
    let (unnamed, file) = (tcp(free_address()), File::open("/dev/null").unwrap().into());
    let other = socket::listen(&site.deployment.path("other.sock"), 0o600).unwrap().into();
    let mut refuses = |sockets: &[&OwnedFd], words: &str| {
        stages.spawn_with(Stage::Gate, sockets.iter().map(|socket| socket.try_clone().unwrap()).collect());
        let (status, said) = stages.end_of(Stage::Gate);
        assert!(status == Some(78) && said.contains(words), "{status:?}: {said}");
    };
    refuses(&[&tls, &plain], "gate.sock");
    refuses(&[&gate, &tls, &plain], "operator.sock");
    refuses(&[&gate, &plain], &format!("not given {}", site.tls));
    refuses(&[&gate, &tls], &format!("not given {}", site.tcp));
    refuses(&[&other, &tls, &plain], "which the law does not name");
    refuses(&[&gate, &tls, &plain, &unnamed], "which the law does not name");
    refuses(&[&gate, &tls, &plain, &tls], "which the law does not name");
    refuses(&[&gate, &tls, &plain, &file], "not a socket");
    fs::remove_file(site.deployment.home.gate_tls()).unwrap();
    refuses(&[&gate, &operator, &tls, &plain], "gate.tls");
}

#[test]
fn connections_queue_across_a_crash() {
    let site = Site::new();
    let mut up = site.deployment.up();
    up.signal(Stage::Gate, Signal::SIGSTOP);
    let mut client = site.over_tcp().with(&site.token());
    client.send(&pay(1));
    up.signal(Stage::Gate, Signal::SIGKILL);
    up.wait_for("restarting");
    assert!(site.over_tls(Some(&site.far)).may(&pay(1)));
    assert!(is_authorized(&client.receive().unwrap()));
}

#[test]
fn up_follows_a_law_that_moves_swaps_or_closes_its_listeners() {
    let mut site = Site::new();
    let _up = site.deployment.up();
    let (old_tls, old_tcp) = (site.tls, site.tcp);
    let moved = TcpListener::bind((old_tls.ip(), 0)).unwrap().local_addr().unwrap();
    (site.tls, site.tcp) = (moved, old_tls);
    assert!(site.seal("").contains(&format!("widens  listen.tcp was {old_tcp}, is now {old_tls}")));
    assert!(site.over_tls(Some(&site.far)).may(&pay(1)) && site.over_tcp().with(&site.token()).may(&pay(1)));
    TcpListener::bind(old_tcp).unwrap();

    // Without `listen.tls`, the gate does not read its key.
    fs::write(site.deployment.home.gate_tls(), "damaged").unwrap();
    site.deployment.seal(&format!("listen.tcp = '{old_tls}'"));
    connect(old_tls);
    TcpListener::bind(moved).unwrap();
}

#[test]
fn up_says_which_address_is_taken() {
    let site = Site::new();
    let _taken = tcp(site.tls);
    assert!(site.deployment.refuses_to_start().contains(&format!("cannot listen at {}", site.tls)));
}
