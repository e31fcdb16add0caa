//! A command's connection to the daemon.
//!
//! If no daemon serves the home, the first command starts one in its own process, and commands that
//! start meanwhile use its socket. When that daemon stops, they connect to the next one or start
//! their own.

mod catch_up;
mod lookup;

use std::{error::Error as _, iter, mem, path, sync::Arc, time::Duration};

use sheaf_daemon::{Config, Daemon, HomeArgs, Typed, refusal};
use sheaf_proto::daemon::{
    GetStatusRequest, Profile, Reason, daemon_service_client::DaemonServiceClient,
};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};
use tonic::{ConnectError, Response, Status, Streaming, transport::Channel};

use crate::{failure::Failure, terminal::tell};

pub(crate) type Api = DaemonServiceClient<Channel>;

/// How long a command waits for a home that another process holds without answering.
const TURN: Duration = Duration::from_secs(60);
/// After how long it says that it is waiting.
const QUIET_WAIT: Duration = Duration::from_secs(10);
/// How long a command whose `sheafd` has stopped leaves the home free, so that it can restart.
const RESTART: Duration = Duration::from_secs(5);
/// How many times in a row a call may lose its connection to the daemon before it fails.
const LOSSES: u32 = 8;

pub(crate) struct Session {
    config: Config,
    passphrase: Option<Typed>,
    host: Host,
    api: Option<Api>,
    /// Whether the last daemon to answer was `sheafd`.
    had_sheafd: bool,
    losses: u32,
    /// Whether it may use the terminal, to ask for a passphrase or to say that it waits.
    attended: bool,
}

/// How long catching up waits for a relay that does not answer.
#[derive(Clone, Copy)]
pub(crate) enum Wait {
    /// For the whole timeout.
    Fully,
    /// For a moment, because the call that follows waits out the timeout or needs no relay.
    Briefly,
}

/// Holds the daemon that this process has started, if any. It lives outside the command, so the
/// daemon is shut down properly even if the command is interrupted.
#[derive(Clone, Default)]
pub(crate) struct Host(Arc<Mutex<Option<Daemon>>>);

impl Session {
    /// Opens nothing yet, so that a command can first take its input without holding the home.
    pub(crate) fn new(args: &HomeArgs, host: Host) -> Result<Self, Failure> {
        let (mut config, passphrase) = (args.config()?, args.passphrase()?);
        (config.temporary, config.require_account) = (true, true);
        passphrase
            .iter()
            .try_for_each(|typed| config.unlock_with(typed))?;
        Ok(Self {
            config,
            passphrase,
            host,
            api: None,
            had_sheafd: false,
            losses: 0,
            attended: true,
        })
    }

    /// A second session on the same daemon that leaves the terminal alone.
    pub(crate) fn unattended(&self) -> Self {
        Self {
            config: self.config.clone(),
            passphrase: None,
            host: self.host.clone(),
            api: self.api.clone(),
            attended: false,
            ..*self
        }
    }

    /// Lets the session make the home, and returns the passphrase to lock it with.
    pub(crate) fn allow_new_home(&mut self) -> Option<Typed> {
        self.config.require_account = false;
        self.passphrase.clone()
    }

    pub(crate) fn home(&self) -> String {
        let home = &self.config.home;
        path::absolute(home)
            .as_ref()
            .unwrap_or(home)
            .display()
            .to_string()
    }

    /// Makes a call that does no harm if it is made twice.
    pub(crate) async fn ask<R: Clone, T>(
        &mut self,
        call: impl AsyncFn(&mut Api, R) -> Result<Response<T>, Status>,
        request: R,
    ) -> Result<T, Failure> {
        self.call(call, request, |_| true).await
    }

    /// Makes a call that must take effect at most once.
    pub(crate) async fn submit<R: Clone, T>(
        &mut self,
        call: impl AsyncFn(&mut Api, R) -> Result<Response<T>, Status>,
        request: R,
    ) -> Result<T, Failure> {
        CutShort::guard(self.call(call, request, was_not_carried_out)).await
    }

    /// Makes a call that has an idempotency key, so that it takes effect once however often it is made.
    pub(crate) async fn insist<R: Clone, T>(
        &mut self,
        call: impl AsyncFn(&mut Api, R) -> Result<Response<T>, Status>,
        request: R,
    ) -> Result<T, Failure> {
        CutShort::guard(self.ask(call, request)).await
    }

    /// Gathers a streamed answer, starting again if its daemon stops midway.
    pub(crate) async fn gather<R: Clone, T>(
        &mut self,
        call: impl AsyncFn(&mut Api, R) -> Result<Response<Streaming<T>>, Status>,
        request: R,
    ) -> Result<Vec<T>, Failure> {
        let whole = async |api: &mut Api, request| {
            let (mut stream, mut items) = (call(api, request).await?.into_inner(), Vec::new());
            while let Some(item) = stream.message().await? {
                items.push(item);
            }
            Ok(Response::new(items))
        };
        self.ask(whole, request).await
    }

    /// Returns `Ok` if `status` says only that the daemon has gone. The next call then finds
    /// another daemon.
    pub(crate) fn survive(&mut self, status: Status) -> Result<(), Failure> {
        match refusal(&status) {
            Some(refusal) if refusal.reason() == Reason::Stopping => {}
            // Only a failure of the connection has a source.
            None if status.source().is_some() && self.losses < LOSSES => self.losses += 1,
            _ => return Err(status.into()),
        }
        self.api = None;
        Ok(())
    }

    pub(crate) async fn profile(&mut self) -> Result<Profile, Failure> {
        let profile = self
            .ask(Api::get_status, GetStatusRequest {})
            .await?
            .profile;
        profile.ok_or_else(|| self.unregistered())
    }

    async fn call<R: Clone, T>(
        &mut self,
        call: impl AsyncFn(&mut Api, R) -> Result<Response<T>, Status>,
        request: R,
        may_repeat: impl Fn(&Status) -> bool,
    ) -> Result<T, Failure> {
        loop {
            let mut api = self.api().await.map_err(|failure| self.locate(failure))?;
            match call(&mut api, request.clone()).await {
                Ok(response) => {
                    self.losses = 0;
                    return Ok(response.into_inner());
                }
                Err(status) if may_repeat(&status) => {
                    self.survive(status)
                        .map_err(|failure| self.locate(failure))?;
                }
                Err(status) => return Err(self.locate(status.into())),
            }
        }
    }

    async fn api(&mut self) -> Result<Api, Failure> {
        loop {
            if let Some(api) = &self.api {
                return Ok(api.clone());
            }
            let (home, attended) = (self.home(), self.attended);
            let give_up = async {
                sleep(QUIET_WAIT).await;
                if attended {
                    tell("note", &format!("waiting for {home}"));
                }
                sleep(TURN - QUIET_WAIT).await;
                Failure::new(format_args!(
                    "{home} has been held for {TURN:?} without an answer"
                ))
                .hint("resume or end the `sheaf` or `sheafd` that is suspended")
            };
            let refused = tokio::select! {
                attached = self.attach() => attached?.err(),
                failure = give_up => return Err(failure),
            };
            // Ask for the passphrase outside the timeout, so that typing does not count as waiting
            // for the home.
            match refused {
                Some(error) if attended => self.config.unlock_after(error)?,
                Some(error) => return Err(error.into()),
                None => {}
            }
        }
    }

    /// Connects to the home's daemon, or starts one. The inner error says why this process cannot
    /// open the home.
    async fn attach(&mut self) -> Result<Result<(), sheaf_daemon::Error>, Failure> {
        let since = Instant::now();
        loop {
            if let Some(mut api) = sheaf_daemon::connect(&self.config.home).await? {
                match api.get_status(GetStatusRequest {}).await {
                    Ok(status) => {
                        (self.api, self.had_sheafd) = (Some(api), !status.get_ref().temporary);
                        return Ok(Ok(()));
                    }
                    Err(status) => self.survive(status)?,
                }
            } else if !self.had_sheafd || since.elapsed() > RESTART {
                match self.host.start(self.config.clone()).await? {
                    Ok(()) => continue,
                    Err(sheaf_daemon::Error::Served { .. }) => {}
                    Err(error) => return Ok(Err(error)),
                }
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Names the home in a "not registered" error, because a mistyped --home is the likeliest
    /// cause.
    fn locate(&self, failure: Failure) -> Failure {
        if failure.reason == Reason::NotRegistered {
            self.unregistered()
        } else {
            failure
        }
    }

    fn unregistered(&self) -> Failure {
        Failure::because(
            Reason::NotRegistered,
            format_args!("there is no account in {}", self.home()),
        )
    }
}

impl Host {
    /// See [`Daemon::shutdown`].
    pub(crate) async fn close(self, patience: impl Future<Output = ()>) -> Result<(), Failure> {
        match self.0.lock().await.take() {
            Some(daemon) => Ok(daemon.shutdown(patience).await?),
            None => Ok(()),
        }
    }

    /// Starts the daemon in a task of its own. If the command is interrupted meanwhile, the daemon
    /// still ends up in `Host` and is shut down.
    async fn start(&self, config: Config) -> Result<Result<(), sheaf_daemon::Error>, Failure> {
        let mut slot = self.0.clone().lock_owned().await;
        let start = async move {
            Daemon::start(config)
                .await
                .map(|daemon| *slot = Some(daemon))
        };
        tokio::spawn(start).await.map_err(Failure::new)
    }
}

/// Warns the user if a request is interrupted before its answer, because the daemon may still carry
/// it out.
struct CutShort;

impl CutShort {
    async fn guard<T>(request: impl Future<Output = T>) -> T {
        let warning = Self;
        let result = request.await;
        mem::forget(warning);
        result
    }
}

impl Drop for CutShort {
    fn drop(&mut self) {
        tell(
            "note",
            "the request may be stored already, and is then carried out later",
        );
    }
}

/// The daemon refused the call, or the connection was already gone.
fn was_not_carried_out(status: &Status) -> bool {
    let mut causes = iter::successors(status.source(), |&cause| cause.source());
    refusal(status).is_some() || causes.any(|cause| cause.is::<ConnectError>())
}
