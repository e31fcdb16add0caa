//! A group at rest, and the callers who have no business in it.

use std::sync::Arc;

use sheaf_crypto::Secret;
use sheaf_load::{
    raw::Raw,
    stage::{Stage, found, say, sync},
    steps::remove,
};
use sheaf_proto::{
    Certificate, Cursor, Invite, NoticeKind, Revocation,
    wire::{self, follow_response::Kind, submit_request},
};
use sheaf_sdk::{
    Client, GroupId,
    testing::{Identity, Proposal},
};
use tonic::metadata::BinaryMetadataValue;

/// No client runs, so whatever changes at the relay is a call's doing.
pub(super) struct Cast {
    pub(super) group: GroupId,
    pub(super) epoch: u64,
    pub(super) member: Caller,
    /// Without a token, with a wrong one, never a member, removed, and revoked.
    pub(super) outsiders: [Caller; 5],
    /// A device in no group, and a revocation that its account has signed and not yet submitted.
    pub(super) bystander: (Raw, wire::Revocation),
    _stage: Stage,
}

pub(super) struct Caller {
    pub(super) label: &'static str,
    pub(super) raw: Raw,
    /// What it made while it was a member, if it ever was.
    pub(super) own: Option<Submissions>,
    /// The places of the log that it is entitled to.
    pub(super) stay: Vec<u64>,
}

/// One of each kind, all valid when they were made.
pub(super) struct Submissions {
    pub(super) message: submit_request::Kind,
    pub(super) leave: submit_request::Kind,
    pub(super) commit: wire::Commit,
}

/// All that the calls could change.
#[derive(Debug, PartialEq)]
pub(super) struct Snapshot {
    log: Vec<Kind>,
    accounts: Vec<Option<wire::GetAccountResponse>>,
    /// The member's.
    pub(super) stock: wire::StockKeyPackagesResponse,
}

impl Cast {
    pub(super) async fn gather() -> Self {
        let stage = Stage::start().await;
        let names = ["member", "outsider", "removed", "revoked"];
        let [member, outsider, removed, revoked] = stage.in_memory(names).await;
        let group = found(&member, &[&removed, &revoked]).await;
        let last_read = say(&member, group, "for all three").await;
        let mut was_removed = Caller::inside("removed member", &removed, group).await;
        was_removed.stay = (2..=last_read + 1).collect();
        remove(&member, group, "removed").await;
        say(&member, group, "for two").await;

        // Nobody commits the revocation, so the device keeps its leaf in the present epoch.
        let was_revoked = Caller::inside("revoked device", &revoked, group).await;
        let mut insider = Caller::inside("member", &member, group).await;
        let never = Caller::outside("non-member", Raw::of(&outsider).await);
        let epoch = member.group(group).await.unwrap().epoch;
        for client in [&member, &outsider, &removed] {
            client.close().await.unwrap();
        }
        let device = revoked.profile().device;
        revoked.revoke_device(device, None).await.unwrap();
        revoked.close().await.unwrap();
        insider.stay = (1..=last_read + 3).collect();

        let (stranger, _) = newcomer(&insider.raw, "stranger");
        let mut forged = insider
            .raw
            .token
            .as_ref()
            .unwrap()
            .to_bytes()
            .unwrap()
            .to_vec();
        *forged.last_mut().unwrap() ^= 1;
        let forger = Raw {
            token: Some(BinaryMetadataValue::from_bytes(&forged)),
            ..stranger.clone()
        };
        Self {
            group,
            epoch,
            bystander: bystander(&stage, &insider.raw).await,
            member: insider,
            outsiders: [
                Caller::outside("stranger without a token", stranger),
                Caller::outside("stranger with a wrong token", forger),
                never,
                was_removed,
                was_revoked,
            ],
            _stage: stage,
        }
    }

    pub(super) async fn log_end(&self) -> Cursor {
        self.member.raw.log_end(self.group).await
    }

    pub(super) async fn snapshot(&self) -> Snapshot {
        let (raw, mut accounts) = (&self.member.raw, Vec::new());
        for name in [
            "member",
            "outsider",
            "removed",
            "revoked",
            "stranger",
            "bystander",
        ] {
            accounts.push(raw.account(name).await.ok());
        }
        Snapshot {
            log: raw.read(self.group, None).await.unwrap(),
            accounts,
            stock: raw.stock().await,
        }
    }
}

impl Caller {
    fn outside(label: &'static str, raw: Raw) -> Self {
        Self {
            label,
            raw,
            own: None,
            stay: Vec::new(),
        }
    }

    async fn inside(label: &'static str, client: &Client, group: GroupId) -> Self {
        sync(&[client]).await;
        let (raw, mut machine) = (Raw::of(client).await, client.machine(group).await.unwrap());
        let content = sheaf_sdk::testing::text(machine.public().time(), label);
        let message = machine.seal(&raw.identity, [1; 16].into(), &content, &mut rand::rng());
        let (leaf, signer) = (machine.leaf().unwrap(), &*raw.identity.signer);
        let leave = NoticeKind::Leave.sign(machine.public(), leaf, signer);
        let commit = raw.make_commit(&mut machine, &Proposal::default()).await;
        let own = Some(Submissions {
            message: submit_request::Kind::Message(message.unwrap()),
            leave: submit_request::Kind::Request(leave),
            commit: commit.unwrap(),
        });
        Self {
            own,
            ..Self::outside(label, raw)
        }
    }
}

/// A device of an account that the relay has never seen, and its revocation.
fn newcomer(beside: &Raw, name: &str) -> (Raw, wire::Revocation) {
    let realm = beside.identity.realm.clone();
    let key = || {
        realm
            .suite()
            .signatures()
            .signer(&Secret::random(&mut rand::rng()))
    };
    let (account, signer) = (key(), key());
    let device_key = signer.public_key();
    let certificate = Certificate::issue(&realm, &name.parse().unwrap(), &*account, device_key);
    let revocation = Revocation::issue(&realm, &*account, device_key);
    let raw = Raw {
        channel: beside.channel.clone(),
        token: None,
        identity: Arc::new(Identity {
            realm,
            certificate,
            signer,
        }),
    };
    (raw, revocation.as_wire().clone())
}

async fn bystander(stage: &Stage, beside: &Raw) -> (Raw, wire::Revocation) {
    let (mut raw, revocation) = newcomer(beside, "bystander");
    let request = wire::RegisterRequest {
        history: None,
        proof: raw.proof().await,
        invite_token: stage.invite().parse::<Invite>().unwrap().token().to_vec(),
    };
    raw.relay().register(request).await.unwrap();
    let proof = raw.proof().await;
    let login = raw.relay().login(wire::LoginRequest { proof }).await;
    raw.token = Some(BinaryMetadataValue::from_bytes(
        &login.unwrap().get_ref().token,
    ));
    (raw, revocation)
}
