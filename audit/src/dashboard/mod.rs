//! A read-only page on loopback, and metrics for Prometheus.
//!
//! Keepers follow the logs, each on a thread, and put what they learn on the board. Views read the board and the index.

mod admission;
mod assets;
mod board;
mod keepers;
mod metrics;
mod routes;
mod server;
mod token;
mod views;

pub use server::CONNECTIONS_MAX;
pub use token::{Token, Tokens};

use crate::Error;
use crate::index::Index;
use board::Board;
use pawl_stage::Home;
use routes::Site;
use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

/// A port that is ready to serve.
pub struct Dashboard {
    listener: TcpListener,
    address: SocketAddr,
}

impl Dashboard {
    /// Takes `address`, which must be on loopback.
    pub fn listen(address: SocketAddr) -> Result<Self, Error> {
        if !address.ip().is_loopback() {
            return Err(Error::new(format!(
                "{address} is not on loopback, and the token would cross a network unencrypted; \
                 to look from another machine, forward the port with `ssh -L`"
            )));
        }
        let bound =
            TcpListener::bind(address).and_then(|listener| Ok(Self { address: listener.local_addr()?, listener }));
        bound.map_err(|why| Error::new(format!("cannot listen at {address}: {why}; name another with --listen")))
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Shows `home` for as long as the process lasts.
    pub fn serve(self, home: &Home, index: Index, tokens: Tokens) -> Result<Infallible, Error> {
        let board = Arc::new(Board::new(home, index.path()));
        keepers::start(&board, index)?;
        let serve = || -> io::Result<_> {
            self.listener.set_nonblocking(true)?;
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let listener = tokio::net::TcpListener::from_std(self.listener)?;
                Ok(server::serve(listener, Arc::new(Site::new(board, tokens))).await)
            })
        };
        serve().map_err(|why| Error::new(format!("cannot serve the dashboard: {why}")))
    }
}
