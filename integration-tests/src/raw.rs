//! Calls to the relay that bypass the SDK, so that a test can send what the SDK never would.

#![allow(
    missing_docs,
    reason = "the rest are named after the calls that they make"
)]

use std::{sync::Arc, time::SystemTime};

use prost::Message;
use sheaf_proto::{
    Cursor, Reason, Refusal, TOKEN_METADATA,
    wire::{self, entry, follow_response::Kind, relay_service_client::RelayServiceClient},
};
use sheaf_sdk::{
    Client, GroupId,
    testing::{Channel, CommitError, Group, Identity, Proposal, PublicKeys},
};
use tonic::{Request, Status, Streaming, metadata::BinaryMetadataValue};

/// A separate connection that is logged in as a client's device. It still works after that client
/// has closed.
#[derive(Clone)]
pub struct Raw {
    pub channel: Channel,
    pub token: Option<BinaryMetadataValue>,
    pub identity: Arc<Identity>,
}

impl Raw {
    pub async fn of(client: &Client) -> Self {
        Self {
            channel: client.dial().await.unwrap(),
            token: Some(client.raw().await.unwrap().1),
            identity: client.identity(),
        }
    }

    pub fn relay(&self) -> RelayServiceClient<Channel> {
        RelayServiceClient::new(self.channel.clone())
    }

    /// Puts the token on a request.
    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        if let Some(token) = self.token.clone() {
            request.metadata_mut().insert_bin(TOKEN_METADATA, token);
        }
        request
    }

    pub async fn proof(&self) -> Option<wire::Proof> {
        let answer = self
            .relay()
            .challenge(wire::ChallengeRequest::default())
            .await;
        let (me, challenge) = (&self.identity, answer.unwrap().into_inner().challenge);
        Some(me.certificate.prove(&me.realm, &*me.signer, challenge))
    }

    pub async fn account(&self, name: &str) -> Result<wire::GetAccountResponse, Status> {
        let request = self.request(wire::GetAccountRequest { name: name.into() });
        Ok(self.relay().get_account(request).await?.into_inner())
    }

    /// The device's key packages at the relay.
    pub async fn stock(&self) -> wire::StockKeyPackagesResponse {
        self.withdraw(Vec::new()).await.unwrap()
    }

    pub async fn withdraw(
        &self,
        withdraw: Vec<Vec<u8>>,
    ) -> Result<wire::StockKeyPackagesResponse, Status> {
        let publish = Vec::new();
        let request = self.request(wire::StockKeyPackagesRequest {
            publish,
            withdraw,
            ..Default::default()
        });
        Ok(self.relay().stock_key_packages(request).await?.into_inner())
    }

    /// Claims one key package for each device of an account.
    pub async fn claim(&self, name: &str) -> Result<Vec<wire::KeyBundle>, Status> {
        let (names, skip) = (vec![name.into()], Vec::new());
        let request = self.request(wire::ClaimKeyPackagesRequest { names, skip });
        let answer = self.relay().claim_key_packages(request).await?;
        Ok(answer.into_inner().claims.remove(0).bundles)
    }

    /// Makes a commit, with the keys that it needs from the relay, and does not submit it.
    pub async fn make_commit(
        &self,
        group: &mut Group,
        proposal: &Proposal,
    ) -> Result<wire::Commit, CommitError> {
        let (me, now) = (
            &self.identity,
            SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs(),
        );
        let mut keys = PublicKeys::default();
        loop {
            let needed = match group.commit(me, proposal, &keys, now, &mut rand::rng()) {
                Err(CommitError::NeedKeys(needed)) => needed,
                made => return made,
            };
            let request = self.request(wire::FetchKeysRequest {
                group: group.public().group().to_vec(),
                epoch: group.public().epoch(),
                positions: needed.tree.iter().map(|it| it.0.into()).collect(),
                repair_key: needed.repair.is_some(),
                renewals: group.public().renewals(),
                for_renewal: false,
            });
            let fetched = self.relay().fetch_keys(request).await.unwrap();
            keys.supply(&me.realm, &needed, fetched.into_inner())?;
        }
    }

    pub async fn submit_commit(&self, commit: wire::Commit, seen: Cursor) -> Result<u64, Status> {
        let submission = wire::CommitSubmission {
            id: rand::random::<[u8; 16]>().to_vec(),
            commit: Some(commit),
            seen: Some(seen.to_wire()),
            renewal: None,
        };
        let piece = submission.encode_to_vec();
        let request = self.request(tokio_stream::once(wire::SubmitCommitRequest { piece }));
        Ok(self.relay().submit_commit(request).await?.into_inner().seq)
    }

    /// Opens `Follow` with a barrier, and with a cursor in one group or with none.
    pub async fn follow(
        &self,
        from: Option<(GroupId, Cursor)>,
    ) -> Result<Streaming<wire::FollowResponse>, Status> {
        let cursor = from.map(|(group, cursor)| wire::GroupCursor {
            group: group.to_vec(),
            cursor: Some(cursor.to_wire()),
        });
        let request = self.request(tokio_stream::once(wire::FollowRequest {
            cursors: cursor.into_iter().collect(),
            barrier: 1,
        }));
        Ok(self.relay().follow(request).await?.into_inner())
    }

    /// All that the relay now delivers of a group.
    pub async fn read(&self, group: GroupId, from: Option<Cursor>) -> Result<Vec<Kind>, Status> {
        let mut stream = self.follow(from.map(|cursor| (group, cursor))).await?;
        let mut deliveries = Vec::new();
        loop {
            let delivery = stream.message().await?.expect("the barrier comes back");
            match delivery.kind.unwrap() {
                Kind::CaughtUp(_) => return Ok(deliveries),
                kind if delivery.group == group.to_vec() => deliveries.push(kind),
                _ => {}
            }
        }
    }

    /// The cursor after each entry of the log that this device may read.
    pub async fn places(&self, group: GroupId) -> Vec<Cursor> {
        let (realm, mut places) = (&self.identity.realm, Vec::<Cursor>::new());
        for delivery in self.read(group, None).await.unwrap() {
            let last = || *places.last().unwrap();
            places.push(match delivery {
                Kind::Welcome(welcome) => Cursor::parse(&welcome.cursor.unwrap()).unwrap(),
                Kind::Entry(entry) => match entry.kind.unwrap() {
                    entry::Kind::Commit(it) => last().after_commit(realm, &it.header.unwrap()),
                    entry::Kind::Message(it) => last().after_message(realm, &it),
                    entry::Kind::Request(it) => last().after_request(realm, &it),
                    entry::Kind::Renewals(run) => {
                        (run.renewals.iter()).fold(last(), |at, it| at.after_renewal(realm, it))
                    }
                    entry::Kind::Expired(_) => panic!("nothing is old enough to expire"),
                },
                _ => continue,
            });
        }
        places
    }

    pub async fn log_end(&self, group: GroupId) -> Cursor {
        self.places(group).await.pop().unwrap()
    }
}

/// Why the relay refused a call. It panics if the status is not a refusal.
pub fn reason(status: &Status) -> Reason {
    let refusal = Refusal::from_status(status);
    refusal
        .unwrap_or_else(|| panic!("no refusal: {status}"))
        .reason
}

/// The place of an entry or a welcome.
pub fn seq(delivery: &Kind) -> Option<u64> {
    match delivery {
        Kind::Entry(entry) => Some(entry.seq),
        Kind::Welcome(welcome) => Some(welcome.cursor.as_ref()?.seq),
        _ => None,
    }
}
