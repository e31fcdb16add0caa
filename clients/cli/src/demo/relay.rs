//! The demo's relay, on threads of its own so that its members cannot starve it.

use std::{
    error::Error,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    thread::{self, JoinHandle},
};

use sheaf_relay::{Config, Server, WebConfig};
use tokio::{runtime::Runtime, sync::oneshot};

use crate::failure::Failure;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// Dropping it stops the relay and removes its folder, and waits for both.
pub(super) struct Relay {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<Outcome>>,
}

/// The relay's address, an invite to it, and its folder.
pub(super) struct Endpoint {
    pub(super) address: SocketAddr,
    pub(super) invite: String,
    pub(super) folder: PathBuf,
}

impl Relay {
    /// Starts one on a free port of the loopback interface, with room for `accounts`.
    pub(super) async fn start(
        accounts: u32,
        suite: &str,
        web: WebConfig,
    ) -> Result<(Self, Endpoint), Failure> {
        let (ready, endpoint) = oneshot::channel();
        let (stop, stopped) = oneshot::channel();
        let suite = suite.to_owned();
        let thread = thread::spawn(move || serve(accounts, suite, web, ready, stopped));
        let mut relay = Self {
            stop: Some(stop),
            thread: Some(thread),
        };
        match endpoint.await {
            Ok(endpoint) => Ok((relay, endpoint)),
            Err(_) => {
                let cause = relay
                    .join()
                    .err()
                    .map_or(String::new(), |it| format!(": {it}"));
                Err(Failure::new(format_args!(
                    "cannot start the demo's relay{cause}"
                )))
            }
        }
    }

    fn join(&mut self) -> Outcome {
        self.stop = None;
        self.thread
            .take()
            .and_then(|thread| thread.join().ok())
            .unwrap_or(Ok(()))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // It can fail only while it starts.
        let _ = self.join();
    }
}

fn serve(
    accounts: u32,
    suite: String,
    web: WebConfig,
    ready: oneshot::Sender<Endpoint>,
    stopped: oneshot::Receiver<()>,
) -> Outcome {
    let folder = tempfile::Builder::new().prefix("sheaf-demo").tempdir()?;
    Runtime::new()?.block_on(async {
        let mut config = Config::new(folder.path());
        config.listen = (Ipv4Addr::LOCALHOST, 0).into();
        config.suite = Some(suite);
        // The socket is how the demo learns of visitors.
        (config.operator_socket, config.web) = (web.listen.is_some(), web);
        let server = Server::start(config).await?;
        let invite = server.invite(accounts)?;
        if ready
            .send(Endpoint {
                address: server.local_addr(),
                invite,
                folder: folder.path().into(),
            })
            .is_ok()
        {
            let _ = stopped.await;
        }
        server.shutdown().await;
        Ok(())
    })
}

/// Raises the limit on open files. Both ends of every connection are in this process, and
/// registering briefly takes a second connection.
pub(super) fn allow_sockets(members: usize) -> Result<(), Failure> {
    let needed = 2 * members as u64 + 128;
    let allowed = rlimit::increase_nofile_limit(2 * needed).map_err(Failure::new)?;
    if allowed < needed {
        let problem =
            format!("{members} members need {needed} open files, but the limit is {allowed}");
        return Err(Failure::new(problem).hint("give fewer --members, or raise `ulimit -Hn`"));
    }
    Ok(())
}
