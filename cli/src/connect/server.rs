//! The `pawl mcp` that a client is to start, and the agent as which it speaks.

use crate::client::GateSocket;
use anyhow::{Context, Result, bail};
use pawl_law::{Agent, Law};
use pawl_stage::Home;
use std::path::{self, Path, PathBuf};

#[derive(clap::Args)]
pub struct Identity {
    /// The agent as which the client acts [default: this user's, or the law's only one]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Have the client use the token in this file, where it cannot read the home
    #[arg(long, value_name = "FILE", conflicts_with = "agent")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    socket: GateSocket,
}

pub struct Server {
    pub program: String,
    pub arguments: Vec<String>,
    pub law: Option<Law>,
    /// Known only from the law, like `workspace`.
    pub agent: Option<String>,
    pub workspace: Option<PathBuf>,
    pub notes: Vec<String>,
}

impl Server {
    /// With a socket or a token's file and no name, the law is not read: an agent's own user could not read it.
    pub fn find(Identity { agent, token_file, socket }: &Identity, home: Result<Home>) -> Result<Self> {
        let program = word(&std::env::current_exe()?)?;
        let mut server =
            Self { program, arguments: vec!["mcp".into()], law: None, agent: None, workspace: None, notes: Vec::new() };
        if socket.path.is_none() || agent.is_some() {
            let home = home?;
            server.arguments.extend(["--home".into(), word(home.path())?]);
            if token_file.is_none() {
                let law = home.load_law()?;
                server.speak_as(agent.as_deref(), &law)?;
                server.law = Some(law);
            }
        }
        for (flag, path) in [("--socket", &socket.path), ("--token-file", token_file)] {
            if let Some(path) = path {
                server.arguments.extend([flag.into(), word(path)?]);
            }
        }
        Ok(server)
    }

    fn speak_as(&mut self, name: Option<&str>, law: &Law) -> Result<()> {
        let own_uid = nix::unistd::geteuid().as_raw();
        let agent = choose(name, law, own_uid)?;
        let name = law.agent_name(agent.number);
        match agent.identity {
            pawl_law::Identity::Token(_) => self.arguments.push(format!("--agent={name}")),
            pawl_law::Identity::Uid(uid) if uid != own_uid => {
                self.notes.push(format!("{name} is known by its user, so the client must run as uid {uid}."));
            }
            pawl_law::Identity::Uid(_) => {}
            pawl_law::Identity::Certificate(_) => {
                bail!("{name} is known by its certificate; have its client run `pawl mcp --url URL --certificate DIR`")
            }
        }
        self.agent = Some(name.to_owned());
        self.workspace = agent.workspace.as_ref().map(|workspace| workspace.path.clone());
        Ok(())
    }
}

fn choose<'a>(name: Option<&str>, law: &'a Law, own_uid: u32) -> Result<&'a Agent> {
    let found = match (name, law.agents.as_slice()) {
        (_, []) => bail!("the law has no agent; add one to law.toml, and run `pawl seal`"),
        (Some(name), agents) => agents.iter().find(|agent| law.agent_name(agent.number) == name),
        (None, [only]) => Some(only),
        (None, _) => law.identify(pawl_law::Identity::Uid(own_uid)),
    };
    found.with_context(|| {
        let problem = name.map_or("this user is no agent".into(), |name| format!("the law has no agent {name:?}"));
        let names: Vec<_> = law.agents.iter().map(|agent| law.agent_name(agent.number)).collect();
        format!("{problem}; give --agent one of: {}", names.join(", "))
    })
}

/// A path that means the same wherever the client starts the server.
fn word(path: &Path) -> Result<String> {
    let path = path::absolute(path)?;
    Ok(path.to_str().with_context(|| format!("{path:?} is not UTF-8, as a client's files must be; rename it"))?.into())
}
