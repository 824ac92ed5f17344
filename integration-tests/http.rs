//! The ways in which clients speak HTTP/1.1, and one agent's bad manners against another's service.

use crate::harness::*;
use pawl_abi::bounds::{REQUEST_BYTES_MAX, RESULT_BYTES_MAX};
use serde_json::json;
use std::net::Shutdown;

#[test]
fn pipelined_chunked_expectant_and_half_closed_requests_work() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    let (mut client, body) = (deployment.client(), pay(1).to_string());
    assert_eq!((client.get("/health"), client.ask(&json!([]))), (json!({ "status": "ok" }), json!([])));

    let (first, second) = body.split_at(5);
    let chunked = format!(
        "POST /action HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n{first}\r\n{:x}\r\n{second}\r\n0\r\n\r\n",
        second.len()
    );
    client.send_bytes(&[chunked.into_bytes(), post("/nowhere", "", &body), post("/action", "", &body)].concat());
    assert_eq!([(); 3].map(|()| is_authorized(&client.receive().unwrap())), [true, false, true]);

    client.send_bytes(
        format!("POST /action HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(),
    );
    assert_eq!(client.receive_bytes().unwrap(), "HTTP/1.1 100 Continue\r\n\r\n");
    client.send_bytes(body.as_bytes());
    client.stream.get_ref().shutdown(Shutdown::Write).unwrap();
    assert!(is_authorized(&client.receive().unwrap()));
}

#[test]
fn junk_behind_a_good_request_gets_its_own_refusal_and_nothing_else() {
    let deployment = Deployment::new(LAW);
    deployment.write("ws/big", "HTTP/1.1 400 ".repeat(80_000));
    let _up = deployment.up();
    let mut client = deployment.client();
    client.send_bytes(
        &[post("/action", "", files("read", json!({ "path": "big" })).to_string()), b"\0junk\r\n\r\n".to_vec()]
            .concat(),
    );
    assert_eq!(client.receive().unwrap()["result"]["content"].as_str().unwrap().len(), 13 * 80_000);
    assert_eq!((client.receive(), client.receive()), (Some(json!({ "status": "IMPOSSIBLE" })), None));
}

#[test]
fn a_body_may_reach_its_bound_and_the_connection_outlives_one_past_it() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    let (mut client, body) = (deployment.client(), pay(1).to_string());
    let verdicts = [REQUEST_BYTES_MAX, REQUEST_BYTES_MAX + 1, body.len()].map(|bytes| {
        client.send_bytes(&post("/action", "", body.clone() + &" ".repeat(bytes - body.len())));
        is_authorized(&client.receive().unwrap())
    });
    assert_eq!(verdicts, [true, false, true]);
}

#[test]
fn the_results_of_a_batch_share_one_bound() {
    let deployment = Deployment::new(&ample_law());
    deployment.write("ws/big", "line\n".repeat(200_000));
    let _up = deployment.up();
    let replies = deployment.client().ask(&json!(vec![files("read", json!({ "path": "big" })); 64]));
    let results: Vec<_> = replies.as_array().unwrap().iter().map(|reply| &reply["result"]).collect();
    assert!(results.iter().all(|result| result["truncated"] == true));
    assert!(results.iter().map(|result| result.to_string().len()).sum::<usize>() <= RESULT_BYTES_MAX);
}

#[test]
fn stalled_bodies_and_unread_replies_hold_up_only_their_own_agent_and_undebited() {
    let deployment = Deployment::new(&format!(
        "{}[agent.rude]\nworkspace = '{{dir}}/ws'\ncapacity = 99\ndomains = ['files']",
        ample_law()
    ));
    deployment.write("ws/big", "x".repeat(1 << 20));
    let _up = deployment.up();
    let mut rude: Vec<_> = (0..60).map(|_| deployment.client_as("rude")).collect();
    let (stallers, readers) = rude.split_at_mut(30);
    for client in stallers {
        client.send_bytes(
            format!("POST /action HTTP/1.1\r\n{}Content-Length: {REQUEST_BYTES_MAX}\r\n\r\n{{", client.headers)
                .as_bytes(),
        );
    }
    readers.iter_mut().for_each(|client| client.send(&files("read", json!({ "path": "big" }))));
    eventually("its share of effects is in use", || deployment.debits() >= 16);

    assert!(deployment.client().may(&files("write", json!({ "path": "mine", "content": "y".repeat(1 << 20) }))));
    assert_eq!(deployment.debits(), 17, "the backlog waits at the gate");
    std::thread::scope(|scope| {
        for client in readers {
            scope.spawn(|| assert!(is_authorized(&client.receive().unwrap())));
        }
    });
}

#[test]
fn a_request_that_never_arrives_ends_in_silence() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    let (mut idle, mut head, mut body) = (deployment.client(), deployment.client(), deployment.client());
    assert!(idle.may(&pay(1)));
    head.send_bytes(b"POST /act");
    body.send_bytes(b"POST /action HTTP/1.1\r\nContent-Length: 99\r\n\r\n{");
    assert_eq!((head.receive_bytes(), body.receive_bytes()), (None, None));
    assert_eq!(idle.spend_all(), 9, "an idle connection stays open");
}

#[test]
fn junk_after_an_http_1_0_request_gets_no_status_of_its_own() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    let mut client = deployment.client();
    client.send_bytes(b"GET /health HTTP/1.0\r\nConnection: keep-alive\r\n\r\n\0junk\r\n\r\n");
    assert_eq!(
        [client.receive(), client.receive(), client.receive()],
        [Some(json!({ "status": "ok" })), Some(json!({ "status": "IMPOSSIBLE" })), None]
    );
}
