//! A stranger on an internal socket does not disturb the pipeline.

use super::*;
use pawl_stage::{Socket, socket};
use std::fs::Permissions;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

/// Each internal socket, and the stage that listens on it.
const INTERNAL: [(Socket, Stage); 6] = [
    (Socket::Egress, Stage::Actuator),
    (Socket::Parcel, Stage::Actuator),
    (Socket::Membrane, Stage::Membrane),
    (Socket::Verdict, Stage::Membrane),
    (Socket::Composer, Stage::Composer),
    (Socket::Shield, Stage::Shield),
];

#[test]
fn after_the_start_no_internal_socket_takes_a_connection() {
    let deployment = deployment();
    let up = deployment.up();
    for (internal, _) in INTERNAL {
        let connected = socket::connect(&deployment.home.socket(internal));
        assert_eq!(connected.unwrap_err().kind(), ErrorKind::ConnectionRefused, "{internal:?}");
    }
    assert!(deployment.client().may(&mark()));
    assert!(!up.stop().contains("restarting"));
    assert_world(&deployment, 1, 1);
}

/// Opens the modes of the socket and its folders to all, and connects as `nobody`.
fn connect_as_another_user(deployment: &Deployment, path: &Path) -> UnixStream {
    for opened in path.ancestors().take_while(|opened| opened.starts_with(deployment.path(""))) {
        fs::set_permissions(opened, Permissions::from_mode(if opened == path { 0o666 } else { 0o711 })).unwrap();
    }
    // The kernel keeps a user for each thread.
    let connect = || {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65_534)).unwrap();
        socket::connect(path).unwrap()
    };
    std::thread::scope(|scope| scope.spawn(connect).join().unwrap())
}

#[test]
#[ignore = "needs root: make test-full"]
fn during_the_start_another_user_who_connects_first_is_turned_away() {
    let deployment = deployment();
    let (mut stages, mut strangers) = (Stages::new(&deployment), Vec::new());
    for stage in Stage::START_ORDER {
        assert!(stages.start(stage), "{stage}");
        for (internal, _) in INTERNAL.iter().filter(|(_, listener)| *listener == stage) {
            let mut stranger = connect_as_another_user(&deployment, &deployment.home.socket(*internal));
            // It may have been turned away already.
            let _ = stranger.write_all(&[0xff; 64]);
            strangers.push(stranger);
        }
    }
    assert!(deployment.client().may(&mark()));
    assert_world(&deployment, 1, 1);
    for mut stranger in strangers {
        stranger.set_read_timeout(Some(PATIENCE)).unwrap();
        let heard = stranger.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(heard, Ok(0) | Err(ErrorKind::ConnectionReset)), "{heard:?}");
    }
}
