//! Devices that call the relay without the SDK, whose encryption and stores would take most of the
//! machine. The SDK registers them and founds their groups, so the relay cannot tell.

use std::{
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use sheaf_proto::{
    Certificate, Cursor, PublicState, TOKEN_METADATA,
    wire::{self, entry, follow_response::Kind, relay_service_client::RelayServiceClient},
};
use sheaf_sdk::{
    Client,
    testing::{self, Channel},
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Streaming, metadata::BinaryMetadataValue};

use crate::load::{
    founding,
    members::{self, Enrolment},
    run::Run,
};

/// A device's own connection to the relay, on which it has logged in.
#[derive(Clone)]
pub(super) struct Caller {
    pub(super) client: RelayServiceClient<Channel>,
    pub(super) token: BinaryMetadataValue,
}

/// A member of a group, with a message that the SDK has sealed. The relay cannot open a message, so
/// it takes the same ciphertext from anybody, again and again.
#[derive(Clone)]
pub(super) struct Sender {
    pub(super) caller: Caller,
    pub(super) group: Vec<u8>,
    /// The end of the log once everybody had been added.
    pub(super) seen: Cursor,
    pub(super) message: wire::SealedMessage,
}

/// The messages of one call that the relay has acknowledged.
pub(super) struct Acknowledged {
    pub(super) seqs: RangeInclusive<u64>,
    pub(super) started: Instant,
    pub(super) took: Duration,
}

/// An open `Follow` stream.
pub(super) struct Following {
    pub(super) requests: mpsc::UnboundedSender<wire::FollowRequest>,
    responses: Streaming<wire::FollowResponse>,
}

/// Registers `size` devices, and puts them in one new group.
pub(super) async fn found(run: &Run<'_>, size: usize, text_bytes: usize) -> Result<Vec<Sender>> {
    let enrolment = Enrolment::new(run);
    run.progress.step("registering", size);
    let (_, founder) = enrolment.register(0).await?;
    let other = async |number| {
        let (_, client) = enrolment.register(number).await?;
        let device = logged_in(&client).await?;
        client.close().await?;
        anyhow::Ok(device)
    };
    let others = stream::iter(1..size).map(other).buffered(members::AT_ONCE);
    let mut devices: Vec<_> = others.try_collect().await?;

    let names = Vec::from_iter(devices.iter().map(|(_, it)| it.name().to_owned()));
    let id = founding::create(&founder).await?;
    founding::add_all(run, &founder, id, &names).await?;
    devices.insert(0, logged_in(&founder).await?);
    let machine = founder.machine(id).await?;
    let text = testing::text(0, &"x".repeat(text_bytes));
    let (me, message_id) = (founder.identity(), rand::random::<[u8; 16]>().into());
    let message = machine.seal(&me, message_id, &text, &mut rand::rng());
    let message = message.context("the founder cannot seal a message")?;
    founder.close().await?;

    let state = machine.public();
    let seen = devices[0].0.log_end(state).await?;
    let sender = |(caller, certificate): (Caller, Certificate)| {
        let leaf = state.find_device(certificate.account(), certificate.device());
        let sender = leaf.context("check failed: a device has no leaf")?.index();
        Ok(Sender {
            caller,
            group: id.to_vec(),
            seen,
            message: wire::SealedMessage {
                sender,
                ..message.clone()
            },
        })
    };
    devices.into_iter().map(sender).collect()
}

async fn logged_in(client: &Client) -> Result<(Caller, Certificate)> {
    let certificate = client.identity().certificate.clone();
    let (client, token) = client.raw().await?;
    Ok((Caller { client, token }, certificate))
}

impl Caller {
    /// Opens a stream at the end of a log.
    pub(super) async fn follow(&self, group: &[u8], end: Cursor) -> Result<Following> {
        let mut following = self.read(group, end).await?;
        following.caught_up().await?;
        Ok(following)
    }

    pub(super) async fn read(&self, group: &[u8], cursor: Cursor) -> Result<Following> {
        let cursors = vec![wire::GroupCursor {
            group: group.to_vec(),
            cursor: Some(cursor.to_wire()),
        }];
        self.open(cursors).await
    }

    /// The end of a log that has only commits, as its founder reads it.
    async fn log_end(&self, state: &PublicState) -> Result<Cursor> {
        let (mut following, mut end) = (self.open(Vec::new()).await?, Cursor::default());
        loop {
            let commit = match following.next().await? {
                Kind::State(_) => continue,
                Kind::CaughtUp(_) => return Ok(end),
                Kind::Welcome(welcome) => welcome.commit,
                Kind::Entry(wire::Entry {
                    kind: Some(entry::Kind::Commit(commit)),
                    ..
                }) => Some(commit),
                _ => None,
            };
            let header = commit.and_then(|it| it.header);
            let header = header.context("check failed: a new log has more than commits")?;
            end = end.after_commit(state.realm(), &header);
        }
    }

    async fn open(&self, cursors: Vec<wire::GroupCursor>) -> Result<Following> {
        let (requests, queue) = mpsc::unbounded_channel();
        let barrier = 1;
        requests.send(wire::FollowRequest { cursors, barrier })?;
        let request = self.request(UnboundedReceiverStream::new(queue));
        let responses = self.client.clone().follow(request).await?.into_inner();
        Ok(Following {
            requests,
            responses,
        })
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        let metadata = request.metadata_mut();
        metadata.insert_bin(TOKEN_METADATA, self.token.clone());
        request
    }
}

impl Sender {
    /// Makes one call with `count` messages, each under an id of its own.
    pub(super) async fn send(&mut self, count: usize) -> Result<Acknowledged> {
        let id = || rand::random::<[u8; 16]>().into();
        let next = |_| wire::NextMessage {
            id: id(),
            message: Some(self.message.clone()),
        };
        let request = self.caller.request(wire::SubmitRequest {
            id: id(),
            group: self.group.clone(),
            seen: Some(self.seen.to_wire()),
            kind: Some(wire::submit_request::Kind::Message(self.message.clone())),
            more: (1..count).map(next).collect(),
        });
        let started = Instant::now();
        let answer = self.caller.client.submit(request).await?.into_inner();
        Ok(Acknowledged {
            seqs: answer.seq..=answer.seq + u64::from(answer.more),
            started,
            took: started.elapsed(),
        })
    }
}

impl Following {
    /// Reads the next delivery, which must be the message at `seq`, with this ciphertext.
    pub(super) async fn expect(&mut self, seq: u64, ciphertext: &[u8]) -> Result<()> {
        match self.next().await? {
            Kind::Entry(wire::Entry {
                seq: found,
                kind: Some(entry::Kind::Message(message)),
            }) if found == seq && message.ciphertext == ciphertext => Ok(()),
            _ => bail!("check failed: a follower did not get message {seq} next"),
        }
    }

    pub(super) async fn caught_up(&mut self) -> Result<()> {
        match self.next().await? {
            Kind::CaughtUp(_) => Ok(()),
            _ => bail!("check failed: a log has more than was acknowledged"),
        }
    }

    async fn next(&mut self) -> Result<Kind> {
        let response = self.responses.message().await?;
        response.and_then(|it| it.kind).context("a stream ended")
    }
}
