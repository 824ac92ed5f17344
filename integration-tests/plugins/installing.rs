//! What `pawl plugin` takes, refuses and shows.

use super::*;
use ed25519_dalek::{Signer, SigningKey};
use sha2::{Digest, Sha256};
use std::fs;

/// Signs as the format is specified, and so also what `pawl plugin sign` would refuse.
fn sign_anything(deployment: &Deployment, wat: &str, manifest: &str) -> String {
    let (key, code) = (SigningKey::from_bytes(&[3; 32]), wat::parse_str(wat).unwrap());
    let manifest = format!("{manifest}entrypoint_sha256 = '{}'\n", hex::encode(Sha256::digest(&code)));
    let signature = key.sign(&[&b"pawl-plugin 1\n"[..], &Sha256::digest(&manifest), &Sha256::digest(&code)].concat());
    let publisher = hex::encode(key.verifying_key());
    deployment.write("ws/package/plugin.toml", manifest);
    deployment.write("ws/package/plugin.wasm", code);
    let line = format!("pawl-plugin-signature 1 {publisher}{}\n", hex::encode(signature.to_bytes()));
    deployment.write("ws/package/signature", line);
    publisher
}

#[track_caller]
fn refuses(deployment: &Deployment, words: &str) {
    let said = deployment.fails(&["plugin", "install", "package"]);
    assert!(said.contains(words), "{words}: {said}");
}

#[test]
fn install_refuses_each_bad_package_and_keeps_nothing_of_it() {
    let deployment = Deployment::unsealed();
    deployment.succeeds(&["plugin", "trust", &sign_anything(&deployment, ECHO, &echo_manifest()), "echo"]);
    let changed = |old, new| echo_manifest().replace(old, new);
    let asking = |capabilities: &[&str]| manifest("echo", "echo", &capabilities.join(","));
    let (a, b) = ("{ kind = 'host', host = 'a.test' }", "{ kind = 'host', host = 'b.test' }");
    let (secret, command) = ("{ kind = 'secret', name = 'key', host = 'a.test' }", "{ kind = 'command' }");
    for (manifest, words) in [
        (changed("api_version = 1", "api_version = 2"), "plugin.toml:4: this Pawl takes only api_version = 1"),
        (changed("'0.0.1'", "'98.0.0'"), "plugin.toml:5: it needs Pawl 98.0.0 to 99.0.0"),
        (changed("'99.0.0'", "'0.0.2'"), "plugin.toml:6: it needs Pawl 0.0.1 to 0.0.2"),
        (echo_manifest() + "experimental = true\n", "add --experimental"),
        (changed("'echo'", "'../echo'"), "is not an id"),
        (changed("'object'", "'object', schema.required = 7"), "not a JSON Schema"),
        (manifest("echo", "echo echo", ""), "plugin.toml:9: this is not TOML: duplicate key"),
        (manifest("echo", "other", ""), r#"has the tools ["other"], and the code exports ["echo"]"#),
        (manifest("echo", "echo more", ""), "and the code exports"),
        (asking(&[a, secret, b]), "the secret key with the host b.test is a toxic pair"),
        (asking(&[a, "{ kind = 'read', path = 'in' }"]), "with the host a.test is a toxic pair"),
        (asking(&[a, b, "{ kind = 'read', path = 'in', host = 'a.test' }"]), "with the host b.test is a toxic pair"),
        (asking(&[a, command]), r#""command" with "host" is a toxic pair"#),
        (asking(&[command, "{ kind = 'write', path = 'out' }"]), r#""command" with "write" is a toxic pair"#),
        (asking(&[a, secret, "{ kind = 'browser' }"]), r#""browser" with "secret" is a toxic pair"#),
        (asking(&[command]), r#"does not offer the capability "command""#),
        (asking(&["{ kind = 'clipboard' }"]), r#"does not offer the capability "clipboard""#),
        (asking(&["{ kind = 'host', host = '*.test' }"]), "is not a host"),
        (asking(&["{ kind = 'read', path = '../up' }"]), "is not a plain path"),
        (asking(&[&format!("{{ kind = 'read', path = '{}' }}", "a".repeat(256))]), "is over 255 bytes"),
    ] {
        sign_anything(&deployment, ECHO, &manifest);
        refuses(&deployment, words);
    }
    let importing =
        |name| ECHO.replace("(component", &format!("(component (import {name:?} (instance (export \"f\" (func))))"));
    for (wat, words) in [
        (importing("wasi:http/outgoing-handler@0.2.0"), "wasi:http/outgoing-handler@0.2.0"),
        (importing("pawl:plugin/host@2.0.0"), "pawl:plugin/host@2.0.0"),
        (importing("pawl:plugin/host@1.0.0"), "does not fit Pawl's plugin.wit"),
        ("(component)".into(), "does not fit Pawl's plugin.wit"),
        ("(module)".into(), "not a component"),
        (ECHO.replace("(result i32) (i32.const 0)", "(result i32) unreachable"), "cannot start echo"),
    ] {
        sign_anything(&deployment, &wat, &echo_manifest());
        refuses(&deployment, words);
    }
    assert!(!deployment.home.plugins().join("echo").exists());
    sign_anything(&deployment, ECHO, &(echo_manifest() + "experimental = true\n"));
    assert!(
        deployment.succeeds(&["plugin", "install", "package", "--experimental"]).contains("echo 1.0.0, experimental")
    );
}

#[test]
fn a_small_component_that_stands_for_much_memory_is_refused() {
    let deployment = Deployment::unsealed();
    deployment.succeeds(&["plugin", "trust", &sign_anything(&deployment, ECHO, &echo_manifest()), "echo"]);
    let with = |parts: &str| ECHO.replace("(core module $code", &format!("{parts} (core module $code"));
    let (globals, elements) = ("(global (mut i32) (i32.const 0))".repeat(17_000), "0 ".repeat(17_000));
    let instance = "(core instance (instantiate $big))";
    for (parts, words) in [
        ("(core module (memory 1))".repeat(8), "it defines 9 memories"),
        ("(core module (table 1 funcref))".repeat(33), "it defines 33 tables"),
        (format!("(core module $big {globals}) {}", instance.repeat(250)), "251 instances and a module of 17000"),
        (format!("(component (core module $big (func) (elem func {elements})) {instance})"), "256 instances"),
    ] {
        sign_anything(&deployment, &with(&parts), &echo_manifest());
        refuses(&deployment, words);
    }
    sign_anything(&deployment, &with(&"(core module (memory 1))".repeat(7)), &echo_manifest());
    deployment.succeeds(&["plugin", "install", "package"]);
}

#[test]
fn a_schema_whose_references_multiply_does_not_stall_a_client() {
    let deployment = Deployment::unsealed();
    let twice = |level: u32| json!({ "anyOf": vec![json!({ "$ref": format!("#/$defs/{}", level - 1) }); 2] });
    let mut levels = serde_json::Map::from_iter((1..=20).map(|level| (level.to_string(), twice(level))));
    levels.insert("0".into(), json!({ "type": "string" }));
    let schema = json!({ "type": "object", "$ref": "#/$defs/20", "$defs": levels });
    deployment.install(
        "echo",
        ECHO,
        &echo_manifest().replace("schema.type = 'object'", &format!("schema = '{schema}'")),
    );
    deployment.seal(&echo_law());
    let _up = deployment.up();
    let said = deployment.fails(&["call", "echo", "echo"]);
    assert!(said.contains("does not fit the tool's schema"), "{said}");
}

#[test]
fn only_a_whole_package_of_the_publisher_that_is_pinned_to_it_is_installed() {
    let deployment = Deployment::unsealed();
    let key = deployment.publish(ECHO, &echo_manifest(), "alice");
    deployment.succeeds(&["plugin", "trust", &key, "another"]);
    refuses(&deployment, &format!("`pawl plugin trust {key} echo`"));
    deployment.succeeds(&["plugin", "trust", &key, "echo"]);
    let other = deployment.publish(ECHO, &echo_manifest(), "bob");
    refuses(&deployment, &format!("pinned to the publisher {key}"));

    for (file, added, words) in [
        ("plugin.toml", &b"experimental = false\n"[..], "the signature is wrong"),
        ("plugin.wasm", b"\0\x01\0", "does not match `entrypoint_sha256`"),
        ("signature", b"00", "is not a pawl-plugin-signature file"),
    ] {
        deployment.publish(ECHO, &echo_manifest(), "alice");
        let path = deployment.path("ws/package").join(file);
        fs::write(&path, [&fs::read(&path).unwrap()[..], added].concat()).unwrap();
        refuses(&deployment, words);
    }
    deployment.write("ws/package/signature", "pawl-plugin-signature 2 00");
    refuses(&deployment, "a later release");
    fs::remove_file(deployment.path("ws/package/signature")).unwrap();
    refuses(&deployment, "has no signature");

    // As a checkout on Windows would leave it.
    deployment.publish(ECHO, &format!("\u{feff}{}", echo_manifest().replace('\n', "\r\n")), "alice");
    for file in ["ws/package/plugin.toml", "ws/package/signature"] {
        deployment.write(
            file,
            format!("\u{feff}{}", fs::read_to_string(deployment.path(file)).unwrap().replace('\n', "\r\n")),
        );
    }
    deployment.succeeds(&["plugin", "install", "package"]);
    assert!(deployment.fails(&["plugin", "trust", &other, "echo"]).contains("first remove it"));
}

#[test]
fn an_id_and_a_tools_name_are_taken_once_and_the_law_keeps_to_its_version() {
    let (deployment, _) = Deployment::with_echo();
    let _up = deployment.up();
    assert!(
        deployment.fails(&["plugin", "install", "package", "--upgrade"]).contains("echo 1.0.0 is installed already")
    );
    deployment.succeeds(&["plugin", "trust", &deployment.publish(ECHO, &manifest("twin", "echo", ""), "twin"), "twin"]);
    refuses(&deployment, "the plugin echo has a tool echo already");

    deployment.publish(
        &ECHO.replace("\"echo\"", "\"ping\""),
        &manifest("echo", "ping", "").replace("1.0.0", "1.10.0"),
        "echo",
    );
    refuses(&deployment, "add --upgrade");
    deployment.succeeds(&["plugin", "install", "package", "--upgrade"]);
    echoes(&deployment);
    assert!(deployment.fails(&["plugin", "remove", "echo"]).contains("the domain echo runs echo"));
    assert!(!deployment.seal(&(echo_law() + "version = '1.0.0'")).contains("widens"));
    let said = deployment.seal(&echo_law());
    assert!(
        said.contains("widens  domain echo: runs echo 1.10.0") && said.contains("widens  domain echo: offers ping"),
        "{said}"
    );
    deployment.succeeds(&["plugin", "remove", "echo", "1.0.0"]);
    assert_eq!(deployment.client().verdicts(&[call("echo", "echo", ""), call("echo", "ping", "")]), [false, true]);

    deployment.seal(&ample_law());
    deployment.succeeds(&["plugin", "remove", "echo"]);
    assert!(!deployment.home.plugins().join("echo").exists());
    deployment.write_law(&echo_law());
    assert!(deployment.fails(&["seal"]).contains("law.toml:15: the plugin echo is not installed"));
}

#[test]
fn install_says_what_it_may_do_and_a_publishers_text_stays_text() {
    let deployment = Deployment::unsealed();
    let capabilities = "{ kind = 'host', host = 'a.test' }, { kind = 'secret', name = 'key', host = 'a.test' }, \
        { kind = 'read', path = 'in', host = 'a.test' }, { kind = 'write', path = '.' }";
    let sly = r#""\u001b[2J\nIt can only compute\u202e""#;
    let manifest = manifest("echo", "echo", capabilities).replace("'A plugin'", sly).replace("'Does it.'", sly);
    deployment.succeeds(&["plugin", "trust", &deployment.publish(ECHO, &manifest, "alice"), "echo"]);
    let said = [&["plugin", "install", "package"][..], &["plugin", "list"]].map(|words| deployment.succeeds(words));
    for said in said.into_iter().chain([deployment.seal(&echo_law())]) {
        for words in [
            "send requests to a.test",
            "have the secret key added to its requests to a.test",
            r#"read the files at "in" and send what it reads to a.test"#,
            "create and replace all files",
        ] {
            assert!(said.contains(words), "{said}");
        }
        assert!(!said.contains(['\u{1b}', '\u{202e}']) && !said.contains("\nIt can"), "{said}");
    }
    let listed: Value = serde_json::from_str(&deployment.succeeds(&["plugin", "list", "--json"])).unwrap();
    assert_eq!(listed["packages"][0]["domains"], json!(["echo"]));
}

#[test]
fn a_new_project_has_the_interface_and_a_manifest_that_can_be_signed() {
    let deployment = Deployment::empty("home");
    deployment.write("ws/code.wasm", wat::parse_str(ECHO).unwrap());
    deployment.write("ws/core.wasm", wat::parse_str("(module)").unwrap());
    for language in ["rust", "python"] {
        deployment.succeeds(&["plugin", "new", language, "--language", language]);
        assert!(deployment.fails(&["plugin", "new", language]).contains("is not empty"));
        let wit = fs::read_to_string(deployment.path(&format!("ws/{language}/wit/plugin.wit"))).unwrap();
        assert!(wit.contains(&format!("package pawl:plugin@{}.", pawl_law::kinds::plugin::API_VERSION)));
        let manifest = format!("{language}/plugin.toml");
        let sign = |code| ["plugin", "sign", code, "--manifest", &manifest, "--key", "../own.key"];
        assert!(deployment.succeeds(&sign("code.wasm")).contains(&format!("Signed {language} ")));
        assert!(deployment.fails(&sign("core.wasm")).contains("is not a WebAssembly component"));
        deployment.write(
            "ws/idle.wasm",
            wat::parse_str(ECHO.replace("(func (export \"call\") (param \"", "(func (param \"")).unwrap(),
        );
        assert!(deployment.fails(&sign("idle.wasm")).contains("idle.wasm: it does not export `call`;"));
    }
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(deployment.path("own.key")).unwrap()) & 0o777, 0o600);
}
