//! Which logs an index reads: its home's, and those that were added.

use super::folder::{open_private, unwritable};
use super::logs::Log;
use crate::Error;
use crate::laws::{agent_number, law_of};
use crate::reader::{JournalReader, segments};
use pawl_abi::bounds::{NAME_BYTES_MAX, is_name};
use pawl_stage::Home;
use pawl_stage::journal::FRAME_LOG;
use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

/// The host name of the home's own logs.
pub const LOCAL: &str = "local";
const HOSTS: &str = "hosts.json";

pub(super) struct Source {
    pub host: String,
    pub frames: PathBuf,
    /// A bare folder of segments is a home with no other part.
    pub home: Home,
}

impl Source {
    pub fn local(home: &Home) -> Self {
        Self { host: LOCAL.into(), frames: home.frames(), home: home.clone() }
    }

    fn added(host: &str, folder: &Path) -> Self {
        let home = Home::new(folder);
        let frames = if home.frames().exists() { home.frames() } else { folder.to_owned() };
        Self { host: host.into(), frames, home }
    }

    /// Whether one of its laws has had this agent.
    pub fn knows(&self, agent: &str) -> bool {
        let logged = || law_of(segments(&self.frames, &FRAME_LOG).ok()?.last()?).ok();
        self.home.load_law().ok().or_else(logged).is_some_and(|law| agent_number(&law, agent).is_ok())
    }

    fn deployment(&self) -> Result<[u8; 32], Error> {
        JournalReader::whole(&self.frames, &FRAME_LOG).map(|reader| *reader.deployment())
    }

    /// The number of the last record that can be read.
    fn records(&self) -> u64 {
        JournalReader::latest(&self.frames, &FRAME_LOG, 2).map_or(0, |mut reader| {
            // Indexing reports any damage.
            let _ = reader.read(|_| Ok::<_, Error>(()));
            reader.head().records
        })
    }
}

/// The added folders, by host. They have a file of their own, so that a rebuild keeps them.
pub(super) struct Hosts {
    path: PathBuf,
    folders: BTreeMap<String, PathBuf>,
}

impl Hosts {
    pub fn load(index: &Path) -> Result<Self, Error> {
        let path = index.join(HOSTS);
        let folders = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
                Error::unreadable(&path, format!("{error}. Delete it, and run `pawl index add` for each host again"))
            })?,
            Err(error) if error.kind() == ErrorKind::NotFound => BTreeMap::new(),
            Err(error) => return Err(Error::unreadable(&path, error)),
        };
        Ok(Self { path, folders })
    }

    pub fn sources(&self) -> impl Iterator<Item = Source> {
        self.folders.iter().filter(|(host, _)| *host != LOCAL).map(|(host, folder)| Source::added(host, folder))
    }

    /// A deployment has one name. With none given, that is the one it has here already, or else its folder's.
    pub fn add(&mut self, home: &Home, folder: &Path, host: Option<&str>, indexed: &[Log]) -> Result<String, Error> {
        let folder = folder.canonicalize().map_err(|error| Error::unreadable(folder, error))?;
        let deployment = Source::added("", &folder).deployment()?;
        let is_same = |source: &Source| source.deployment().is_ok_and(|other| other == deployment);
        if is_same(&Source::local(home)) {
            return Err(Error::new(format!(
                "{folder:?} is a log of this home's own deployment, which the index reads already. \
                 To look into it, give it an index of its own with --home and --index"
            )));
        }
        let known = self.sources().find(is_same);
        let indexed = indexed.iter().filter(|log| log.deployment == Some(hex::encode(deployment)));
        let lengths = indexed.map(|log| (log.records.max(log.lost_record.unwrap_or(0)), &log.host));
        if let Some((most, host)) = lengths.chain(known.iter().map(|known| (known.records(), &known.host))).max()
            && let records = Source::added("", &folder).records()
            && records < most
        {
            return Err(Error::new(format!(
                "{folder:?} ends at record {records}, and the host {host} is known up to record {most}; \
                 add a newer copy, or first run `pawl index remove {host}`"
            )));
        }
        let known = known.map(|source| source.host);
        let named = if folder.ends_with("frames") { folder.parent().unwrap_or(&folder) } else { &folder };
        let default = known.clone().unwrap_or_else(|| named.file_name().unwrap_or_default().to_string_lossy().into());
        let host = host.map_or(default, str::to_owned);
        if !is_name(&host.replace('.', "-")) || host == LOCAL {
            return Err(Error::new(format!(
                "{host:?} cannot name a host; give a --host of up to {NAME_BYTES_MAX} letters, digits, dots, \
                 dashes and underscores, other than {LOCAL:?}"
            )));
        }
        if let Some(other) = self.folders.get(&host).filter(|_| known.as_ref() != Some(&host)) {
            return Err(Error::new(format!(
                "the host {host} is {other:?}; give another --host, or first run `pawl index remove {host}`"
            )));
        }
        self.folders.retain(|other, _| Some(other) != known.as_ref());
        self.folders.insert(host.clone(), folder);
        self.save().map(|()| host)
    }

    pub fn remove(&mut self, host: &str) -> Result<(), Error> {
        let unknown = || Error::new(format!("no host {host:?} was added; `pawl index update` lists the hosts"));
        self.folders.remove(host).ok_or_else(unknown).and_then(|_| self.save())
    }

    fn save(&self) -> Result<(), Error> {
        let json = serde_json::to_string_pretty(&self.folders).map_err(|error| unwritable(&self.path, error))?;
        let draft = self.path.with_added_extension("new");
        let mut file = open_private(&draft)?;
        (file.set_len(0).and_then(|()| writeln!(file, "{json}")))
            .and_then(|()| file.sync_all())
            .and_then(|()| fs::rename(&draft, &self.path))
            .map_err(|error| unwritable(&self.path, error))
    }
}
