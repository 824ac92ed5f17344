//! `pawl approve`.

use super::KeyFile;
use super::key::{self, Signer};
use super::session::{Gone, Question, Session};
use anyhow::{Context, Result, bail, ensure};
use pawl_abi::Act;
use pawl_abi::oversight::Terms;
use pawl_audit::text::write_json_line;
use pawl_law::Law;
use pawl_stage::{Home, now_us};
use rustix::termios::{QueueSelector, tcflush, tcgetwinsize};
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

/// Before a watch follows the pipeline across a restart.
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

/// List the requests that wait for an operator, look at one, and approve or deny it
///
/// A request waits, uncharged, where its domain has `approval = true` or `approval_above`. Your signature covers the
/// very bytes that are shown, and is good for one action. Denial, or no answer in time, is IMPOSSIBLE.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl approve                   List what waits
  pawl approve --watch           Show each request as it comes, and ask
  pawl approve 3f9c              Show one, and ask
  pawl approve 3f9c --deny
  pawl approve FULL-ID --yes     Approve without being asked")]
pub struct Arguments {
    /// A question's id, or the start of one
    id: Option<String>,
    /// Deny it
    #[arg(long, requires = "id")]
    deny: bool,
    /// Approve it without being asked. This takes the whole id, which stands for one request's bytes
    #[arg(short, long, requires = "id", conflicts_with = "deny")]
    yes: bool,
    /// Then wait for more, across restarts. At a terminal, show each and ask
    #[arg(short, long, conflicts_with = "id")]
    watch: bool,
    #[command(flatten)]
    key: KeyFile,
}

struct Approver<'a> {
    arguments: &'a Arguments,
    home: &'a Home,
    json: bool,
    can_ask: bool,
}

pub(super) fn run(arguments: &Arguments, home: &Home, json: bool) -> Result<()> {
    let can_ask = io::stdin().is_terminal() && io::stdout().is_terminal() && !json;
    let approver = Approver { arguments, home, json, can_ask };
    match &arguments.id {
        Some(id) => approver.answer_one(&id.to_lowercase().replace('-', "")),
        None if arguments.watch => loop {
            match approver.list() {
                Err(error) if error.is::<Gone>() => std::thread::sleep(RECONNECT_PAUSE),
                ended => return ended,
            }
        },
        None => approver.list(),
    }
}

impl Approver<'_> {
    fn signer(&self, law: &Law) -> Result<Signer> {
        key::find(self.arguments.key.path.as_deref(), self.home, law)
    }

    fn list(&self) -> Result<()> {
        let (mut session, is_watch) = (Session::open(self.home)?.watch()?, self.arguments.watch);
        let signer = (is_watch && self.can_ask).then(|| self.signer(&session.law)).transpose()?;
        let mut is_empty = true;
        loop {
            let Some(question) = session.next_question()? else {
                if is_empty && !self.json {
                    writeln!(io::stdout(), "No request waits{}.", if is_watch { " yet" } else { "" })?;
                }
                if is_watch { continue } else { return Ok(()) }
            };
            is_empty = false;
            match &signer {
                Some(_) if question.ask.expires_us < now_us() => {}
                Some(signer) => {
                    writeln!(io::stdout())?;
                    self.show(&question, &session.law)?;
                    if let Err(error) = ask()?.map_or(Ok(()), |act| self.answer(&session, &question, act, signer)) {
                        eprintln!("pawl: {error:#}");
                    }
                }
                None if self.json => write_json_line(&mut io::stdout(), &question.json(&session.law))?,
                None => question.line(&session.law, now_us(), &mut io::stdout())?,
            }
        }
    }

    fn answer_one(&self, id: &str) -> Result<()> {
        let (mut session, mut found) = (Session::open(self.home)?.watch()?, None);
        while let Some(question) = session.next_question()? {
            if !id.is_empty() && hex::encode(question.ask.id).starts_with(id) {
                ensure!(found.replace(question).is_none(), "several questions start with {id:?}; give more of the id");
            }
        }
        let question = found.context("no such request waits; `pawl approve` lists those that do")?;
        let Arguments { deny, yes, .. } = *self.arguments;
        if yes && id != hex::encode(question.ask.id) {
            bail!("--yes takes the whole id, since a part of one could be made to fit another request");
        }
        let signer = (deny || yes || self.can_ask).then(|| self.signer(&session.law)).transpose()?;
        if !deny {
            self.show(&question, &session.law)?;
        }
        let Some(signer) = signer else {
            let id = question.id();
            bail!("it still waits, as there is no terminal to ask at; run `pawl approve {id}` with --yes or --deny");
        };
        let act = if deny {
            Some(Act::Deny)
        } else if yes {
            Some(Act::Approve)
        } else {
            ask()?
        };
        self.answer(&session, &question, act.context("it still waits")?, &signer)
    }

    fn show(&self, question: &Question, law: &Law) -> io::Result<()> {
        let columns =
            tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0).map_or(80, |size| size.ws_col.into());
        let mut out = io::BufWriter::new(io::stdout().lock());
        if self.json { write_json_line(&mut out, &question.json(law)) } else { question.show(law, columns, &mut out) }?;
        out.flush()
    }

    /// The terms are those of the session that showed the question, whatever another says.
    fn answer(&self, shown_by: &Session, question: &Question, act: Act, signer: &Signer) -> Result<()> {
        let (nonce, claim) = (question.ask.id, question.ask.claim);
        let terms = Terms { nonce, request: claim.digest, ..shown_by.terms(act, claim.agent, signer)? };
        Session::open(self.home)?.rule(terms, signer)?;
        let report = serde_json::json!({ "type": "ruling", "act": act.name(), "question": question.id() });
        Ok(match (self.json, act) {
            (true, _) => write_json_line(&mut io::stdout(), &report),
            (false, Act::Approve) => writeln!(io::stdout(), "Approved."),
            (false, _) => writeln!(io::stdout(), "Denied."),
        }?)
    }
}

/// The operator's answer, if any. What was typed before the request was shown does not count.
fn ask() -> Result<Option<Act>> {
    loop {
        tcflush(io::stdin(), QueueSelector::IFlush)?;
        write!(io::stdout(), "Approve it? y approves, n denies, Enter leaves it waiting: ")?;
        io::stdout().flush()?;
        let mut line = String::new();
        ensure!(io::stdin().read_line(&mut line)? > 0, "no answer was given");
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(Some(Act::Approve)),
            "n" | "no" => return Ok(Some(Act::Deny)),
            "" => return Ok(None),
            _ => {}
        }
    }
}
