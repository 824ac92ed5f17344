//! `pawl doctor`, on a deployment of one's own. `scripts/full/` checks it on the system's.

use crate::harness::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

fn used() -> Deployment {
    let deployment = Deployment::empty("my home");
    deployment.seal(LAW);
    let up = deployment.up();
    assert!(deployment.client().may(&pay(1)));
    assert!(deployment.succeeds(&["doctor"]).contains("they agree, on 1 frames"));
    up.stop();
    deployment
}

#[test]
fn each_fault_is_named_with_its_fix() {
    type Harm = fn(&Deployment);
    let harms: [(Harm, &str, &str); 7] = [
        (|it| fs::remove_dir_all(it.home.ledger()).unwrap(), "ledger and log", "pawl repair"),
        (|it| fs::remove_dir_all(it.home.frames()).unwrap(), "ledger and log", "pawl repair"),
        (|it| fs::write(it.home.sealed_law(), "x").unwrap(), "law", "pawl seal"),
        (
            |it| fs::write(it.home.key(pawl_stage::Stage::Gate), [0; 32]).unwrap(),
            "law",
            "the gate's key is missing or wrong",
        ),
        (
            |it| {
                it.seal(&format!("listen.tls = '127.0.0.1:1'\n{LAW}"));
                fs::remove_file(it.home.gate_tls()).unwrap();
            },
            "law",
            "the gate's certificate is missing",
        ),
        (|it| it.write_law("capasity = 1"), "law", "law.toml:1: unknown key"),
        (
            |it| fs::set_permissions(it.home.path(), fs::Permissions::from_mode(0o777)).unwrap(),
            "owners and modes",
            "chmod go-w",
        ),
    ];
    for (harm, check, words) in harms {
        let deployment = used();
        harm(&deployment);
        let said = deployment.fails(&["doctor"]);
        let failed: Vec<_> = said.lines().filter(|line| line.starts_with("FAILED")).collect();
        assert!(matches!(failed[..], [line] if line.contains(check) && line.contains(words)), "{said}");
    }
}

#[test]
fn the_fix_for_a_wrong_mode_works_as_printed() {
    let deployment = used();
    fs::set_permissions(deployment.home.key(pawl_stage::Stage::Shield), fs::Permissions::from_mode(0o644)).unwrap();
    let report: serde_json::Value = serde_json::from_str(&deployment.fails(&["doctor", "--json"])).unwrap();
    let fault =
        report["checks"].as_array().unwrap().iter().find(|check| check["ok"] == false).unwrap()["faults"][0].clone();
    let fix = fault.as_str().unwrap().split('`').nth(1).unwrap();
    assert!(Command::new("sh").args(["-c", fix]).status().unwrap().success());
    deployment.write_law(&format!("{LAW}# not yet sealed"));
    assert!(deployment.succeeds(&["doctor"]).contains("warning  law: law.toml differs"));
}

#[test]
fn a_program_that_differs_from_its_recorded_hash_is_found() {
    let deployment = used();
    let built = std::path::Path::new(env!("CARGO_BIN_EXE_pawl")).with_file_name("");
    // `pawl` and the worker run. The stages are only read, so small files stand in for them.
    let install = r#"mkdir -p bin share/pawl; cp "$0/pawl" "$0/pawl-worker" bin; cd bin
        for stage in gate shield composer membrane actuator outbound plugins; do echo $stage >pawl-$stage; done
        sha256sum * >../share/pawl/programs.sha256"#;
    assert!(
        Command::new("sh")
            .args(["-ec", install])
            .arg(built)
            .current_dir(deployment.path(""))
            .status()
            .unwrap()
            .success()
    );
    let doctor = || {
        text(
            &Command::new(deployment.path("bin/pawl"))
                .arg("--home")
                .arg(deployment.home.path())
                .arg("doctor")
                .output()
                .unwrap(),
        )
    };
    assert!(doctor().contains("ok       programs: all nine are as they were installed"));
    deployment.write("bin/pawl-shield", "another");
    assert!(doctor().contains("/bin/pawl-shield is not the program that was installed"));
}

#[test]
fn programs_that_cargo_has_installed_are_no_cause_for_a_warning() {
    let said = used().succeeds(&["doctor"]);
    assert!(said.contains("ok       programs:") && !said.contains("warning  programs"), "{said}");
}
