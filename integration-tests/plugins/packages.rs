//! What each start makes of a package that has changed, or of a publisher that is no longer trusted.

use super::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;

/// The plugin does not run, the operator is told why, and other actions go on.
#[track_caller]
fn is_shut_out(deployment: &Deployment, why: &str) {
    let (up, mut client) = (deployment.up(), deployment.client());
    assert_eq!(error(&mut client, &call("echo", "echo", "")), UNAVAILABLE);
    assert!(client.may(&pay(1)));
    for said in [up.stop(), deployment.fails(&["doctor"])] {
        assert!(said.contains("echo will not run") && said.contains(why), "{said}");
    }
}

#[test]
fn a_package_that_is_changed_after_install_does_not_run() {
    let (deployment, _) = Deployment::with_echo();
    let folder = deployment.home.plugins().join("echo/1.0.0");
    for (file, added, why) in
        [("plugin.wasm", &b"\0\x01\0"[..], "entrypoint_sha256"), ("plugin.toml", b"# more\n", "the signature is wrong")]
    {
        let path = folder.join(file);
        fs::write(&path, [&fs::read(&path).unwrap()[..], added].concat()).unwrap();
        is_shut_out(&deployment, why);
        assert!(deployment.fails(&["seal"]).contains(why));
        let _up = deployment.up();
        deployment.succeeds(&["plugin", "remove", "echo", "1.0.0"]);
        deployment.succeeds(&["plugin", "install", "package"]);
        echoes(&deployment);
    }
    // Even its own publisher's other code is not what the law pins.
    deployment.publish(&ECHO.replace("(i32.const 64)", "(i32.const 72)"), &echo_manifest(), "echo");
    copy_folder(&deployment.path("ws/package"), &folder);
    is_shut_out(&deployment, "not the package that the law pins");
    assert!(deployment.succeeds(&["seal"]).contains("widens  domain echo: runs echo 1.0.0"));
    let _up = deployment.up();
    echoes(&deployment);
}

#[test]
fn only_machine_code_that_the_deployment_has_compiled_is_loaded() {
    let ((deployment, _), (other, _)) = (Deployment::with_echo(), Deployment::with_echo());
    let path = |of: &Deployment| of.home.plugins().join("echo/1.0.0/compiled");
    let compiles_at_start = || {
        let up = deployment.up();
        eventually("it is compiled", || deployment.client().result(&call("echo", "echo", "")) == json!({ "p": "" }));
        up.stop().contains("each start compiles it")
    };
    assert!(!compiles_at_start());
    let own = fs::read(path(&deployment)).unwrap();
    for foreign in [fs::read(path(&other)).unwrap(), [&own[..], b"\0"].concat()] {
        fs::write(path(&deployment), foreign).unwrap();
        assert!(compiles_at_start());
        assert!(text(&deployment.run(&["doctor"])).contains("each start has to compile echo"));
        deployment.succeeds(&["seal"]);
        assert!(!compiles_at_start());
    }
}

#[test]
fn a_revoked_publishers_plugin_stops_at_once_and_for_good() {
    let (deployment, key) = Deployment::with_echo();
    let up = deployment.up();
    echoes(&deployment);
    assert!(deployment.succeeds(&["plugin", "revoke", &key]).contains("The pipeline has restarted"));
    assert_eq!(error(&mut deployment.client(), &call("echo", "echo", "")), UNAVAILABLE);
    up.stop();
    is_shut_out(&deployment, "is revoked");
    for words in [&["seal"][..], &["plugin", "trust", &key, "echo"], &["plugin", "install", "package", "--upgrade"]] {
        assert!(deployment.fails(words).contains("is revoked"));
    }
    deployment.write("home/plugins/trust.toml", "format = 2");
    is_shut_out(&deployment, "a later release");
    fs::remove_file(deployment.path("home/plugins/trust.toml")).unwrap();
    is_shut_out(&deployment, "is not trusted");
}

#[test]
fn a_renewal_keeps_the_pinned_package() {
    let (deployment, _) = Deployment::with_echo();
    deployment.publish(ECHO, &echo_manifest().replace("1.0.0", "2.0.0"), "echo");
    deployment.succeeds(&["plugin", "install", "package", "--upgrade"]);
    let said = deployment.succeeds(&["renew", "me"]);
    assert!(!said.contains("2.0.0"), "{said}");
    assert!(deployment.succeeds(&["seal"]).contains("runs echo 2.0.0"));
    // What the operator has written is taken up.
    deployment.write_law(&(echo_law() + "version = '1.0.0'"));
    assert!(deployment.succeeds(&["renew", "me", "--seal"]).contains("widens  domain echo: runs echo 1.0.0"));

    deployment.publish(&ECHO.replace("(i32.const 64)", "(i32.const 72)"), &echo_manifest(), "echo");
    copy_folder(&deployment.path("ws/package"), &deployment.home.plugins().join("echo/1.0.0"));
    assert!(deployment.fails(&["renew", "me"]).contains("not the package that the law pins"));
}

#[test]
fn seal_mends_the_modes_of_packages_and_a_barred_one_is_not_called_missing() {
    let (deployment, _) = Deployment::with_echo();
    let path = |name| deployment.home.plugins().join(name);
    let set = |name, mode| fs::set_permissions(path(name), fs::Permissions::from_mode(mode)).unwrap();
    let mode = |of: &std::path::Path| fs::metadata(of).unwrap().permissions().mode() & 0o777;
    let parts =
        [("", 0o700), ("echo", 0o700), ("echo/1.0.0", 0o700), ("echo/1.0.0/compiled", 0o600), ("trust.toml", 0o600)];
    parts.iter().for_each(|(name, _)| set(*name, 0o777));
    set("../../ws/code.wasm", 0o644);
    std::os::unix::fs::symlink(deployment.path("ws/code.wasm"), path("echo/link")).unwrap();
    assert!(deployment.fails(&["doctor"]).contains("trust.toml"));
    deployment.succeeds(&["seal"]);
    assert_eq!(parts.map(|(name, _)| (name, mode(&path(name)))), parts);
    assert_eq!(mode(&deployment.path("ws/code.wasm")), 0o644);

    set("echo", 0);
    let said = deployment.up().stop();
    set("echo", 0o700);
    assert!(said.contains("mend its owner and mode") && !said.contains("not installed"), "{said}");
}
