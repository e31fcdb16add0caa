//! A member that has put its client away, and signs and submits whatever it likes.

use std::sync::Arc;

use prost::Message;
use rand::{Rng, rngs::StdRng};
use sheaf_crypto::{
    Secret,
    suite::{BlockShape, Signer},
};
use sheaf_proto::{
    Certificate, Draft, FEATURES, GroupId, KeyKind, MessageId, TOKEN_METADATA, header_message,
    wire::{self, relay_service_client::RelayServiceClient},
};
use sheaf_sdk::{
    Client, RecoveryPhrase,
    testing::{
        Channel, CommitError, Group, Identity, NeededKeys, PackageSecrets, Proposal, PublicKeys,
    },
};
use tonic::{Request, Status, metadata::BinaryMetadataValue};

use super::{
    scene::Scene,
    wiretap::{Head, Submission, Wiretap},
    world::{DAY, World, quiet},
};

pub(crate) struct Hostile {
    pub(crate) me: Arc<Identity>,
    /// As it was when the client was put away.
    pub(crate) machine: Group,
    pub(crate) rng: StdRng,
    relay: RelayServiceClient<Channel>,
    token: BinaryMetadataValue,
    wiretap: Arc<Wiretap>,
    now: u64,
}

impl Hostile {
    pub(crate) async fn take_over(scene: &Scene, client: &Client) -> Self {
        let this = Self::beside(scene, client).await;
        client.close().await.unwrap();
        this
    }

    /// A copy of a client that goes on running.
    pub(crate) async fn beside(scene: &Scene, client: &Client) -> Self {
        let (relay, token) = client.raw().await.unwrap();
        let machine = client.machine(scene.group).await.unwrap();
        Self {
            me: client.identity(),
            machine,
            rng: scene.world.rng(),
            relay,
            token,
            wiretap: scene.world.wiretap.clone(),
            now: scene.world.now(),
        }
    }

    pub(crate) fn head(&self) -> Head {
        self.wiretap
            .head(&self.me.realm, self.machine.public().group())
    }

    /// Moves on by the last commit that was submitted, which must have no path.
    pub(crate) fn follow_pathless(&mut self) {
        let mut submitted = self.wiretap.submitted().into_iter().rev();
        let header = submitted.find_map(|it| match it.1 {
            Submission::Commit(commit) => commit.header,
            _ => None,
        });
        self.machine
            .receive_commit(&header.unwrap(), &[], &[])
            .unwrap();
    }

    pub(crate) fn random(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.rng.fill_bytes(&mut bytes);
        bytes
    }

    /// Founds a group at the relay, which is this member's group from then on.
    pub(crate) async fn found(&mut self, founding: wire::Founding) {
        let id = GroupId::from_slice(&self.random(16)).unwrap();
        self.found_as(id, founding).await;
    }

    pub(crate) async fn found_as(&mut self, id: GroupId, founding: wire::Founding) {
        let (machine, commit) =
            Group::found(&self.me, id, founding, self.now, &mut self.rng).unwrap();
        self.machine = machine;
        self.submit_after(None, commit).await.unwrap();
    }

    /// A proposal to add the accounts of these names.
    pub(crate) async fn adding(&mut self, names: &[&str]) -> Proposal {
        let names = names.iter().map(|name| name.to_string()).collect();
        let request = self.request(wire::ClaimKeyPackagesRequest {
            names,
            skip: vec![],
        });
        let claims = self
            .relay
            .claim_key_packages(request)
            .await
            .unwrap()
            .into_inner()
            .claims;
        let adds = claims.into_iter().flat_map(|claim| claim.bundles).collect();
        Proposal {
            adds,
            ..Proposal::default()
        }
    }

    /// The commit that an honest client would make.
    pub(crate) async fn commit(&mut self, proposal: &Proposal) -> wire::Commit {
        let mut keys = PublicKeys::default();
        loop {
            let needed =
                match self
                    .machine
                    .commit(&self.me, proposal, &keys, self.now, &mut self.rng)
                {
                    Err(CommitError::NeedKeys(needed)) => needed,
                    made => return made.unwrap(),
                };
            self.fetch(&needed, &mut keys).await;
        }
    }

    /// The renewal that an honest client would make.
    pub(crate) async fn renewal(&mut self) -> wire::RenewalSubmission {
        let mut keys = PublicKeys::default();
        loop {
            match self.machine.renew(&self.me, &keys, self.now, &mut self.rng) {
                Err(CommitError::NeedKeys(needed)) => self.fetch(&needed, &mut keys).await,
                made => return made.unwrap(),
            }
        }
    }

    async fn fetch(&mut self, needed: &NeededKeys, keys: &mut PublicKeys) {
        let state = self.machine.public();
        let request = self.request(wire::FetchKeysRequest {
            group: state.group().to_vec(),
            epoch: state.epoch(),
            renewals: state.renewals(),
            positions: needed.tree.iter().map(|it| it.0.into()).collect(),
            repair_key: needed.repair.is_some(),
            for_renewal: false,
        });
        let fetched = self.relay.fetch_keys(request).await.unwrap().into_inner();
        keys.supply(&self.me.realm, needed, fetched).unwrap();
    }

    /// A valid update of the log's last epoch that nobody can open. Making it takes no group secret.
    /// With `blanks` it is a repair of that kind.
    pub(crate) fn noise(&mut self, blanks: Option<bool>) -> wire::Commit {
        let (state, me) = (self.head().state, self.me.clone());
        let repair = blanks.map(|blanks| {
            let length = me
                .realm
                .suite()
                .welcome()
                .batch_len(&[Draft::repair_shape(blanks)]);
            wire::Repair {
                ciphertext: self.random(length.unwrap()),
                blanks,
            }
        });
        let mut core = wire::Core {
            group: state.group().to_vec(),
            epoch: state.epoch() + 1,
            time: state.time(),
            sender: self.machine.leaf_index(),
            repair,
            renewals: state.renewals(),
            ..wire::Core::default()
        };
        let mut draft = Draft::new(&state, &core).unwrap();
        let path_keys = Vec::from_iter((0..draft.tree().depth()).map(|_| self.key(KeyKind::Tree)));
        let hashes = Vec::from_iter(
            path_keys
                .iter()
                .map(|key| me.realm.key_hash(KeyKind::Tree, key)),
        );
        let path = core.path.insert(wire::Path {
            key_hashes: hashes.concat(),
            features: FEATURES,
            ..wire::Path::default()
        });
        let sign = |message: &[u8]| {
            path.leaf_signature = me.signer.sign(message);
            path.leaf_signature.clone()
        };
        draft.set_path(&hashes, FEATURES, sign).unwrap();
        let levels = draft
            .recipients()
            .into_iter()
            .filter(|level| !level.is_empty());
        let shape = levels.map(|level| BlockShape {
            recipients: level.len(),
            message_len: 32,
        });
        let length = me
            .realm
            .suite()
            .path()
            .batch_len(&Vec::from_iter(shape))
            .unwrap();
        let body = wire::Body {
            path_keys,
            ciphertext: self.random(length),
            ..wire::Body::default()
        };
        let core = core.encode_to_vec();
        let state_hash = draft.hashes(&core).unwrap().0.to_vec();
        let header = wire::Header {
            core,
            state_hash,
            ..wire::Header::default()
        };
        self.with_wrong_tag(wire::Commit {
            header: Some(header),
            body: Some(body),
        })
    }

    /// Gives a commit a repair key that is not its epoch's, and the tag of that key.
    pub(crate) fn with_wrong_tag(&mut self, mut commit: wire::Commit) -> wire::Commit {
        let key = self.key(KeyKind::Repair);
        let Identity {
            realm,
            certificate,
            signer,
        } = &*self.me;
        let header = commit.header.as_mut().unwrap();
        header.tag = realm.key_hash(KeyKind::Repair, &key).to_vec();
        header.signature = signer.sign(&header_message(realm, certificate, header));
        commit.body.as_mut().unwrap().repair_key = key;
        commit
    }

    pub(crate) async fn submit(&mut self, commit: wire::Commit) -> Result<(), Status> {
        self.submit_after(Some(self.head().cursor.to_wire()), commit)
            .await
    }

    /// Sends content as a member would, and reads it back so that the next one has a key.
    pub(crate) async fn say(&mut self, id: MessageId, content: wire::Content) {
        let sealed = self
            .machine
            .seal(&self.me, id, &content, &mut self.rng)
            .unwrap();
        self.machine.open(&sealed).unwrap();
        self.post(sealed).await.unwrap();
        quiet().await;
    }

    pub(crate) async fn post(&mut self, message: wire::SealedMessage) -> Result<(), Status> {
        let submission = wire::SubmitRequest {
            id: self.random(16),
            group: self.machine.public().group().to_vec(),
            seen: Some(self.head().cursor.to_wire()),
            kind: Some(wire::submit_request::Kind::Message(message)),
            more: Vec::new(),
        };
        self.relay.submit(self.request(submission)).await.map(drop)
    }

    async fn submit_after(
        &mut self,
        seen: Option<wire::Cursor>,
        commit: wire::Commit,
    ) -> Result<(), Status> {
        let submission = wire::CommitSubmission {
            id: self.random(16),
            commit: Some(commit),
            seen,
            renewal: None,
        };
        self.upload(submission).await
    }

    pub(crate) async fn submit_renewal(
        &mut self,
        renewal: wire::RenewalSubmission,
    ) -> Result<(), Status> {
        let submission = wire::CommitSubmission {
            id: self.random(16),
            commit: None,
            seen: Some(self.head().cursor.to_wire()),
            renewal: Some(renewal),
        };
        self.upload(submission).await
    }

    async fn upload(&mut self, submission: wire::CommitSubmission) -> Result<(), Status> {
        let pieces = [wire::SubmitCommitRequest {
            piece: submission.encode_to_vec(),
        }];
        self.relay
            .submit_commit(self.request(tokio_stream::iter(pieces)))
            .await
            .map(drop)
    }

    fn key(&mut self, kind: KeyKind) -> Vec<u8> {
        self.me
            .realm
            .scheme(kind)
            .public_key(&Secret::random(&mut self.rng))
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request
            .metadata_mut()
            .insert_bin(TOKEN_METADATA, self.token.clone());
        request
    }
}

/// A valid key package of a new account that gives itself any name, and is not registered.
pub(crate) fn impostor(world: &World, name: &str) -> wire::KeyBundle {
    let seed = Secret::random(&mut world.rng());
    package_of(
        world,
        name,
        &*world.realm.suite().signatures().signer(&seed),
    )
}

/// A key package of a new device that an account's first phrase has certified.
pub(crate) fn certified(world: &World, name: &str, phrase: &RecoveryPhrase) -> wire::KeyBundle {
    package_of(world, name, &*phrase.signer(&world.realm))
}

fn package_of(world: &World, name: &str, account: &dyn Signer) -> wire::KeyBundle {
    let (realm, rng) = (world.realm.clone(), &mut world.rng());
    let signer = realm.suite().signatures().signer(&Secret::random(rng));
    let (account_key, device_key) = (account.public_key().to_vec(), signer.public_key().to_vec());
    let signed = realm.encode("certificate").bytes(name.as_bytes());
    let signature = account.sign(&signed.bytes(&account_key).bytes(&device_key).finish());
    let certificate = wire::Certificate {
        name: name.into(),
        account_key,
        device_key,
        signature,
    };
    let certificate = Certificate::verify(&realm, &certificate).unwrap();
    let identity = Identity {
        realm,
        certificate,
        signer,
    };
    PackageSecrets::generate(&identity, world.now() + DAY, false, rng).1
}
