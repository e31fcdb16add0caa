//! The pipe between the two devices of a link, and the encryption on it.

use std::time::Duration;

use sheaf_proto::{
    Reason,
    wire::{
        self,
        link_message::{Kind, Step},
    },
};

use sheaf_core::{
    Error, Rng,
    linking::{Cipher, unexpected},
};

use super::pairing::Confirmation;
use crate::{
    net::rpc::{Duplex, Failure, Rpc},
    runtime::timeout,
};

/// How long either side waits for the other, whose user may have to act first.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// One end of a pipe through the relay. Dropping it tells the other end.
pub(super) enum Pipe {
    Opened(Duplex<wire::OpenPipeRequest, wire::OpenPipeResponse>),
    Joined(Duplex<wire::JoinPipeRequest, wire::JoinPipeResponse>),
}

impl Pipe {
    pub(super) async fn send(&mut self, frame: Vec<u8>) -> Result<(), Error> {
        let id = Vec::new();
        let sent = async {
            match self {
                Self::Opened((to, _)) => to.send(wire::OpenPipeRequest { id, frame }).await.is_ok(),
                Self::Joined((to, _)) => to.send(wire::JoinPipeRequest { id, frame }).await.is_ok(),
            }
        };
        if timeout(PATIENCE, sent).await.map_err(|_| too_slow())? {
            return Ok(());
        }
        // The call has ended, and its responses say why.
        Err(self.receive().await.err().unwrap_or_else(given_up))
    }

    pub(super) async fn receive(&mut self) -> Result<Vec<u8>, Error> {
        let frame = async {
            match self {
                Self::Opened((_, from)) => from.message().await.map(|it| it.map(|it| it.frame)),
                Self::Joined((_, from)) => from.message().await.map(|it| it.map(|it| it.frame)),
            }
        };
        match timeout(PATIENCE, frame).await.map_err(|_| too_slow())? {
            Ok(frame) => frame.ok_or_else(given_up),
            Err(status) => Err(match Failure::from(status) {
                Failure::Refused(refusal) if refusal.reason == Reason::Gone => given_up(),
                failure => failure.into(),
            }),
        }
    }
}

/// A pipe whose ends have agreed on keys.
pub(super) struct Tunnel {
    pub(super) pipe: Pipe,
    /// The connection under the pipe.
    pub(super) link: Rpc,
    pub(super) cipher: Cipher,
    pub(super) rng: Rng,
}

impl Tunnel {
    pub(super) async fn send(&mut self, kind: Kind) -> Result<(), Error> {
        let frame = self.cipher.seal(kind, &mut self.rng);
        self.pipe.send(frame).await
    }

    pub(super) async fn receive(&mut self) -> Result<Kind, Error> {
        let frame = self.pipe.receive().await?;
        self.cipher.open(&frame)
    }

    /// Waits for this side's user, and gives the one frame that the other side may send meanwhile.
    pub(super) async fn wait_for(
        &mut self,
        mut confirmed: Confirmation,
    ) -> Result<Option<Kind>, Error> {
        let mut early = None;
        loop {
            tokio::select! {
                biased;
                answer = &mut confirmed => return answer.map(|()| early).map_err(|_| given_up()),
                kind = self.receive() => if early.replace(kind?).is_some() {
                    return Err(unexpected());
                },
            }
        }
    }

    pub(super) async fn announce(&mut self, step: Step) -> Result<(), Error> {
        self.send(Kind::Step(step.into())).await
    }

    pub(super) async fn expect(&mut self, step: Step) -> Result<(), Error> {
        let came = self.receive().await? == Kind::Step(step.into());
        came.then_some(()).ok_or_else(unexpected)
    }
}

pub(super) fn given_up() -> Error {
    Error::Link("the other device refused or went away, or the link has expired".into())
}

pub(super) fn too_slow() -> Error {
    Error::Link("the other device did not answer within 10 minutes".into())
}

/// Adds to an error what has become of the link, and what to do.
pub(super) fn with_advice(error: &Error, advice: &str) -> Error {
    Error::Link(format!("{error}; {advice}"))
}

/// For a failure before anything was certified.
pub(super) fn nothing_linked(error: Error) -> Error {
    with_advice(&error, "nothing was linked, so start again with a new link")
}
