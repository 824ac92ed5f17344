//! `pawl dashboard`, over HTTP. `scripts/full/dashboard.sh` tests the page in a browser.

mod guards;
mod keeping;
mod views;

use crate::harness::{Client, Deployment, PATIENCE, Running, eventually};
use serde_json::Value;
use std::io::BufReader;
use std::net::TcpStream;

struct Dashboard {
    process: Running,
    address: String,
    token: String,
}

impl Dashboard {
    fn start(deployment: &Deployment, options: &[&str]) -> Self {
        let arguments = [&["dashboard", "--json", "--listen", "127.0.0.1:0"], options].concat();
        let mut process = Running::spawn(deployment.command(&arguments));
        let told: Value = serde_json::from_str(&process.wait_for("url")).unwrap();
        let [address, token] = ["address", "token"].map(|key| told[key].as_str().unwrap_or_default().to_owned());
        Self { process, address, token }
    }

    fn connect(&self) -> Client<TcpStream> {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Client { stream: BufReader::new(stream), headers: String::new() }
    }

    fn host(&self) -> String {
        format!("Host: {}\r\n", self.address)
    }

    /// Those of a request that is let in.
    fn headers(&self) -> String {
        format!("{}Authorization: Bearer {}\r\n", self.host(), self.token)
    }

    /// The status and the whole response. `start` is a method and a path.
    fn send(&self, start: &str, headers: &str) -> (u16, String) {
        let mut client = self.connect();
        client.send_bytes(format!("{start} HTTP/1.1\r\n{headers}\r\n").as_bytes());
        let response = client.receive_bytes().unwrap();
        (response.split(' ').nth(1).unwrap().parse().unwrap(), response)
    }

    fn body(&self, path: &str) -> String {
        self.send(&format!("GET {path}"), &self.headers()).1.split_once("\r\n\r\n").unwrap().1.into()
    }

    fn view(&self, name: &str) -> Value {
        serde_json::from_str(&self.body(&format!("/api/{name}"))).unwrap()
    }

    /// The view, once `holds` for it.
    #[track_caller]
    fn when(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut view = Value::Null;
        eventually(&format!("{name} shows it"), || {
            view = self.view(name);
            holds(&view)
        });
        view
    }

    /// The summary, once the log as it stands has this verdict and the index is built.
    #[track_caller]
    fn settled(&self, verdict: &str) -> Value {
        self.when("summary", |summary| {
            let verification = &summary["verification"];
            verification["state"] == verdict && verification["current"] == true && summary["index"]["state"] == "ready"
        })
    }
}

/// One field of each row of `list`.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().into_iter().flatten().map(|row| row[field].clone()).collect()
}
