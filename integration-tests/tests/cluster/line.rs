//! A TCP proxy on loopback, between some relays and their PostgreSQL.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::rig::Rig;

/// More than any request that does not carry a long message.
pub(crate) const LARGE: usize = 30_000;

#[derive(Clone)]
pub(crate) struct Line {
    pub(crate) url: String,
    /// While it is true, every connection is closed.
    pub(crate) cut: watch::Sender<bool>,
    /// Closes the connection of the next [`LARGE`] request in place of its answer, and turns false.
    pub(crate) trap: Arc<AtomicBool>,
}

impl Line {
    pub(crate) async fn to(rig: &Rig) -> Self {
        Self::to_port(rig.postgres.port()).await
    }

    pub(crate) async fn to_port(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let line = Self {
            url: format!("postgres://sheaf@{}/sheaf", listener.local_addr().unwrap()),
            cut: watch::Sender::new(false),
            trap: Arc::default(),
        };
        let this = line.clone();
        tokio::spawn(async move {
            while let Ok((relay, _)) = listener.accept().await {
                tokio::spawn(this.clone().carry(relay, port));
            }
        });
        line
    }

    async fn carry(self, mut relay: TcpStream, port: u16) -> io::Result<()> {
        let mut postgres = TcpStream::connect(("127.0.0.1", port)).await?;
        relay.set_nodelay(true)?;
        postgres.set_nodelay(true)?;
        let (mut up, mut down, mut cut) =
            (vec![0; 1 << 16], vec![0; 1 << 16], self.cut.subscribe());
        let mut asked = 0;
        loop {
            let (read, is_request) = tokio::select! {
                biased;
                _ = cut.wait_for(|cut| *cut) => return Ok(()),
                read = relay.read(&mut up) => (read?, true),
                read = postgres.read(&mut down) => (read?, false),
            };
            if is_request && read > 0 {
                asked += read;
                postgres.write_all(&up[..read]).await?;
            } else if read == 0
                || std::mem::take(&mut asked) >= LARGE && self.trap.swap(false, SeqCst)
            {
                return Ok(());
            } else {
                relay.write_all(&down[..read]).await?;
            }
        }
    }
}
