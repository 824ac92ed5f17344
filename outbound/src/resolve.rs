//! From a domain's host to the addresses that may be connected to. Nothing else chooses an address.

use crate::address::is_public;
use crate::names::{self, Names};
use hickory_resolver::config::{LookupIpStrategy, NameServerConfig, ResolveHosts, ResolverConfig, ResolverOpts};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::{Hosts, TokioResolver};
use hyper_util::client::legacy::connect::dns::Name;
use pawl_law::DNS_PORT;
use pawl_stage::{Fault, OrFault};
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use tokio::sync::watch;

/// An answer that stops the connection, whatever the others are.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("its name resolves to {0}, which is not public; if that is meant, give the domain an `address`")]
pub(crate) struct NotPublic(IpAddr);

/// Where one domain's host is.
#[derive(Clone)]
pub(crate) enum Place {
    /// Where the law says.
    Named(IpAddr),
    /// Where the name server says, if that is public.
    Resolved(Resolver),
}

/// It follows the system's name servers and hosts as they change.
#[derive(Clone)]
pub(crate) struct Resolver(watch::Receiver<Arc<TokioResolver>>);

impl Resolver {
    /// Asks `server`, or else those of the system. Call it before confinement.
    pub async fn start(server: Option<SocketAddr>) -> Result<Self, Fault> {
        let context = "cannot read the system's name servers";
        let mut news = names::News::start().or_passing(context)?;
        let (sender, current) = watch::channel(build(server, &news.next().await.or_passing(context)?)?);
        tokio::spawn(async move {
            while let Ok(names) = news.next().await {
                match build(server, &names) {
                    Ok(resolver) => drop(sender.send_replace(resolver)),
                    Err(fault) => tracing::warn!("{fault}"),
                }
            }
            tracing::warn!("changes to the system's name servers are no longer followed, until Pawl restarts");
        });
        Ok(Self(current))
    }

    fn now(&self) -> Arc<TokioResolver> {
        self.0.borrow().clone()
    }
}

/// It opens no file.
fn build(server: Option<SocketAddr>, names: &Names) -> Result<Arc<TokioResolver>, Fault> {
    let system = || names.servers.iter().map(|&address| SocketAddr::new(address, DNS_PORT)).collect();
    let servers = server.map_or_else(system, |server| vec![server]).into_iter().map(|address| {
        let mut server = NameServerConfig::udp_and_tcp(address.ip());
        server.connections.iter_mut().for_each(|connection| connection.port = address.port());
        server
    });
    // A machine that is offline must still be guarded.
    if servers.len() == 0 {
        tracing::warn!("no name can be resolved until the system has a name server, or the law names a `resolver`");
    }
    let (mut options, mut hosts, context) = (ResolverOpts::default(), Hosts::default(), "cannot set up a resolver");
    (options.ip_strategy, options.cache_size, options.os_port_selection) = (LookupIpStrategy::Ipv4AndIpv6, 0, true);
    options.use_hosts_file = ResolveHosts::Never;
    hosts.read_hosts_conf(names.hosts.as_bytes()).or_lasting(context)?;
    let config = ResolverConfig::from_name_servers(servers.collect());
    let builder = TokioResolver::builder_with_config(config, TokioRuntimeProvider::default());
    let mut resolver = builder.with_options(options).build().or_lasting(context)?;
    resolver.set_hosts(hosts.into());
    Ok(resolver.into())
}

fn checked(answers: impl Iterator<Item = IpAddr>) -> Result<Vec<IpAddr>, NotPublic> {
    answers.map(|address| if is_public(address) { Ok(address) } else { Err(NotPublic(address)) }).collect()
}

impl tower_service::Service<Name> for Place {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Self::Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let place = self.clone();
        Box::pin(async move {
            let addresses = match place {
                Self::Named(address) => vec![address],
                // With the dot, no search domain is tried.
                Self::Resolved(resolver) => checked(resolver.now().lookup_ip(format!("{name}.")).await?.iter())?,
            };
            Ok(Vec::from_iter(addresses.into_iter().map(|address| SocketAddr::new(address, 0))).into_iter())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_private_answer_spoils_them_all() {
        let [public, private] = ["11.0.0.1", "fd00::1"].map(|address| address.parse().unwrap());
        assert_eq!(checked([public].into_iter()), Ok(vec![public]));
        assert_eq!(checked([public, private, public].into_iter()), Err(NotPublic(private)));
    }
}
