//! What the stages cannot do.

use crate::harness::*;
use nix::sys::signal::{Signal, kill};
use pawl_stage::confine::{Policy, confine, shed_privileges};
use pawl_stage::{Home, Stage};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

#[test]
fn every_running_stage_is_confined() {
    let deployment = Deployment::new(LAW);
    let up = deployment.up();
    let own_filters = fs::read_to_string("/proc/self/status").unwrap();
    let own_filters: u32 =
        own_filters.lines().find_map(|line| line.strip_prefix("Seccomp_filters:")).unwrap().trim().parse().unwrap();
    for stage in Stage::START_ORDER {
        for set in ["CapInh", "CapPrm", "CapEff", "CapAmb"] {
            assert_eq!(up.stage_status(stage, set), "0000000000000000", "{stage} {set}");
        }
        assert_eq!(up.stage_status(stage, "NoNewPrivs"), "1", "{stage}");
        assert_eq!(up.stage_status(stage, "Seccomp_filters"), (own_filters + 2).to_string(), "{stage}");
        // Not dumpable: its own user, without capabilities, cannot look into it. Capabilities belong to a thread.
        let memory = format!("/proc/{}/maps", up.stage(stage));
        let looked = std::thread::spawn(move || {
            caps::clear(None, caps::CapSet::Effective).unwrap();
            fs::read(memory).map_err(|error| error.kind())
        });
        assert_eq!(looked.join().unwrap(), Err(io::ErrorKind::PermissionDenied), "{stage}");
    }
}

fn policy(stage: &str, home: &Home) -> Policy {
    match stage {
        "gate" => pawl_gate::policy(),
        "shield" => pawl_shield::policy(home).unwrap(),
        "composer" => pawl_composer::policy(),
        "membrane" => pawl_membrane::policy(),
        _ => pawl_actuator::policy(home, &home.load_law().unwrap()).unwrap(),
    }
}

type Attempt = fn(&Home) -> io::Result<()>;

/// What a stage might try, and the stages that may. Paths are relative to the deployment's folder.
const ATTEMPTS: &[(&str, Attempt, &[&str])] = &[
    (
        "allocate",
        |_| io::sink().write_all(&std::hint::black_box(vec![1; 1 << 22])),
        &["gate", "shield", "composer", "membrane", "actuator"],
    ),
    ("write in the ledger's folder", |home| File::create_new(home.ledger().join("probe")).map(drop), &["shield"]),
    ("write in the log's folder", |home| File::create_new(home.frames().join("probe")).map(drop), &["actuator"]),
    ("read the workspace", |_| File::open("ws/file").map(drop), &["actuator"]),
    ("read a read-only root", |_| File::open("shelf/file").map(drop), &["actuator"]),
    ("write a read-only root", |_| File::create_new("shelf/probe").map(drop), &[]),
    ("read a key", |home| File::open(home.key(Stage::Actuator)).map(drop), &[]),
    ("read a file outside", |_| File::open("outside").map(drop), &[]),
    ("remove a file outside", |_| fs::remove_file("outside"), &[]),
    ("truncate by path", |_| Ok(nix::unistd::truncate("outside", 0)?), &[]),
    (
        "truncate by opening",
        |_| File::options().read(true).custom_flags(libc::O_TRUNC).open("shelf/file").map(drop),
        &[],
    ),
    ("change a mode", |_| fs::set_permissions("outside", Permissions::from_mode(0o600)), &[]),
    ("open a Unix socket", |_| std::os::unix::net::UnixDatagram::unbound().map(drop), &[]),
    ("open a network socket", |_| std::net::UdpSocket::bind("127.0.0.1:0").map(drop), &[]),
    (
        "signal its parent",
        |_| Ok(kill(nix::unistd::Pid::from_raw(std::env::var("PARENT").unwrap().parse().unwrap()), None)?),
        &[],
    ),
    ("run a program", |_| Err(Command::new("/bin/true").exec()), &[]),
    ("start a process", |_| Command::new("/bin/true").status().map(drop), &[]),
];

/// Runs itself once for each stage and attempt. The child takes on that stage's real policy, or none, and tries.
#[test]
fn each_policy_allows_its_stages_work_and_nothing_else() {
    const REFUSED: i32 = 42;
    if let (Ok(stage), Ok(attempt)) = (std::env::var("PROBE_STAGE"), std::env::var("PROBE_ATTEMPT")) {
        let home = Home::new("home");
        // The filter binds the test runner's main thread too, so let that fall asleep first.
        eventually("it sleeps", || fs::read_to_string("/proc/self/status").unwrap().contains("S (sleeping)"));
        shed_privileges().unwrap();
        let _confined = (stage != "unconfined").then(|| confine(policy(&stage, &home)).unwrap());
        let (_, attempt, _) = ATTEMPTS.iter().find(|(name, ..)| *name == attempt).unwrap();
        std::process::exit(if attempt(&home).is_ok() { 0 } else { REFUSED });
    }

    let deployment = Deployment::empty("home");
    deployment.write("shelf/file", "x");
    deployment.seal(&format!(
        "{}[domain.shelf]\nkind = 'files'\nroot = '{{dir}}/shelf'",
        LAW.replace("\"pay\",", "\"shelf\",")
    ));
    for (attempt, _, permitted) in ATTEMPTS {
        for stage in ["unconfined", "gate", "shield", "composer", "membrane", "actuator"] {
            ["ws/file", "shelf/file", "outside"].iter().for_each(|name| deployment.write(name, "x"));
            ["home/ledger", "home/frames", "shelf"]
                .iter()
                .for_each(|folder| drop(fs::remove_file(deployment.path(folder).join("probe"))));
            let mut child = Command::new(std::env::current_exe().unwrap());
            child.args([
                "--exact",
                "confinement::each_policy_allows_its_stages_work_and_nothing_else",
                "--test-threads=1",
            ]);
            child.env("PROBE_STAGE", stage).env("PROBE_ATTEMPT", attempt).env("PARENT", std::process::id().to_string());
            let status = child.current_dir(deployment.path("")).output().unwrap().status;
            let was_stopped = status.code() == Some(REFUSED) || status.signal() == Some(Signal::SIGSYS as i32);
            let may = stage == "unconfined" || permitted.contains(&stage);
            assert!(if may { status.success() } else { was_stopped }, "{stage}: {attempt}: {status}");
        }
    }
}

#[test]
fn without_landlock_no_stage_runs() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let deployment = Deployment::new(LAW);
    // The filter binds this thread alone, and the processes that it starts.
    let said = std::thread::spawn(move || {
        let (calls, absent) =
            ([(libc::SYS_landlock_create_ruleset, vec![])].into(), SeccompAction::Errno(libc::ENOSYS as u32));
        let filter =
            SeccompFilter::new(calls, SeccompAction::Allow, absent, std::env::consts::ARCH.try_into().unwrap());
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        deployment.refuses_to_start()
    });
    assert!(said.join().unwrap().contains("lacks Landlock ABI 2: use Linux 5.19 or later"));
}
