//! The plugin of plugins.sh. It reads a path from a file, fetches that, and writes the reply to another file.

use pawl::plugin::host::{self, Request};

wit_bindgen::generate!("plugin");

struct Relay;
export!(Relay);

impl Guest for Relay {
    fn tools() -> Vec<String> {
        vec!["relay".into()]
    }

    fn call(_: String, _: String) -> Result<String, String> {
        let path = String::from_utf8_lossy(&host::read_file("relay/path")?).into();
        let reply = host::fetch(&Request {
            method: "GET".into(),
            host: "site.test".into(),
            path,
            headers: Vec::new(),
            body: Vec::new(),
        })?;
        host::write_file("relay/reply", &reply.body)?;
        Ok(format!(r#"{{"answered":{}}}"#, reply.status))
    }
}
