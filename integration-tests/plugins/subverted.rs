//! A stand-in takes the place of the plugins' process, as code that had escaped Wasmtime would.

use super::*;
use crate::subverted::wire::{Wire, listen};
use pawl_abi::Status;
use pawl_abi::wire::{ACTUATOR_TO_PLUGINS, Begin, Done, Hire, HostCall, Order};
use pawl_law::Worker;
use pawl_stage::{Socket, Stage};

#[test]
fn a_subverted_plugins_process_gets_no_more_than_the_call_in_flight() {
    let deployment = Deployment::with_probe(FILES);
    deployment.seal(&law("'probe'", "[domain.probe]\nkind = 'plugin'\nplugin = 'probe'\nuses = ['files']"));
    let (mut stages, listener) = (Stages::new(&deployment), listen(&deployment, Socket::Worker(Worker::Plugins)));
    let mut link = std::thread::scope(|scope| {
        let hired = scope.spawn(|| {
            let mut link = Wire::accept(&listener, ACTUATOR_TO_PLUGINS);
            link.receive::<Hire>();
            link.send(&Begin {});
            link
        });
        assert!(Stage::START_ORDER.into_iter().all(|stage| stages.start(stage)));
        hired.join().unwrap()
    });
    let (done, write) =
        (Status::Done.code().into(), |path| json!({ "write": { "path": path, "base64": "" } }).to_string());

    let mut last = 0;
    for forged in [r#"{}},{"status":"IMPOSSIBLE""#.to_owned(), json!({ "a": "x".repeat(1 << 20) }).to_string()] {
        let mut client = deployment.asking(&probe("count", ""));
        let Order { engagement, .. } = link.receive();
        let delete = json!({ "delete": { "path": "out/a" } }).to_string();
        for (call, is_done) in [(write("out/a"), true), (write("elsewhere"), false), (delete, false)] {
            link.send_with_tail(&HostCall { engagement }, call.as_bytes());
            assert_eq!(link.receive::<Done>().status == done, is_done, "{call}");
        }
        link.send_with_tail(&Done { engagement, status: done }, forged.as_bytes());
        assert_eq!(client.receive().unwrap()["result"], json!({ "error": UNAVAILABLE }));
        last = engagement;
    }
    link.send_with_tail(&HostCall { engagement: last }, write("out/late").as_bytes());
    let (status, said) = stages.end_of(Stage::Actuator);
    assert!(status == Some(1) && said.contains("out of turn"), "{said}");
    assert!(listing(&deployment.path("ws/out")).keys().eq(["a"]) && !deployment.path("ws/elsewhere").exists());
}
