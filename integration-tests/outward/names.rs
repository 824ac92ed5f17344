//! The system's name servers, and a public address that exists only in a network of the test's own.

use super::servers::says;
use super::*;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use std::net::Ipv4Addr;
use std::process::Command;

const PUBLIC: Ipv4Addr = Ipv4Addr::new(11, 0, 0, 1);
const NONE: Option<&str> = None;

#[test]
fn the_child_that_reads_the_name_servers_goes_with_its_parent() {
    let (resolver, _) = stand_in::name_server();
    let world = World::with("", |law| format!("resolver = '{resolver}'\n{}", law.replace("address = '127.0.0.1'", "")));
    let up = world.deployment.up();
    let child = child_of(up.find_child("outbound").unwrap(), "outbound").unwrap();
    // One that has exited has no command line, even before it is reaped.
    let runs = || std::fs::read(format!("/proc/{child}/cmdline")).is_ok_and(|words| words.ends_with(b"names\0"));
    assert!(runs());
    up.kill();
    eventually("it has gone", || !runs());
}

#[test]
#[ignore = "needs root and iproute2: make test-full"]
fn a_public_name_is_connected_to_and_the_systems_name_servers_are_followed_as_they_change() {
    let in_namespace = || {
        unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET).unwrap();
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).unwrap();
        for words in ["link set lo up", &format!("address add {PUBLIC}/32 dev lo")] {
            assert!(Command::new("ip").args(words.split(' ')).status().unwrap().success());
        }
        let settings = Deployment::empty("unused");
        let use_name_server = |address: &str, answer| {
            let questions = stand_in::name_server_at(&format!("{address}:53"), answer).1;
            settings.write(address, format!("nameserver {address}\n"));
            mount(Some(&settings.path(address)), "/etc/resolv.conf", NONE, MsFlags::MS_BIND, NONE).unwrap();
            questions
        };
        let first = use_name_server("127.0.0.2", PUBLIC);
        let by_name = |law| remotes::with_remote(law, "json", "").replace("address = '127.0.0.1'", "");
        let world = World::at(Service::at(PUBLIC), BEARER, by_name);
        let (_up, mut agent) = (world.deployment.up(), world.deployment.client());
        assert_eq!(agent.result(&web("GET", "/"))["headers"]["x-echo"], "Bearer [secret]");
        assert_eq!(says(&mut agent, "remote", "count"), "1");
        // Each tunnel is a new connection, and so a new question.
        let connects = || streams::connect(&world, &mut world.deployment.client()).starts_with("HTTP/1.1 200");
        assert!(connects() && first.lock().unwrap().iter().all(|name| name == ".api.test"));

        let second = use_name_server("127.0.0.3", Ipv4Addr::LOCALHOST);
        eventually("the new name server is asked", || !connects());
        assert!(!second.lock().unwrap().is_empty());
    };
    std::thread::spawn(in_namespace).join().unwrap();
}
