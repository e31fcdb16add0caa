//! Devices of this release beside those of version 1, whose leaves and key packages the fixture has.

use std::sync::Arc;

use sheaf_disk::Disk;
use sheaf_load::{
    stage::{agree, found, say, sync, texts},
    steps::{add, member, online},
};
use sheaf_proto::{Invite, Realm};
use sheaf_relay::{Limits, Relay};
use sheaf_sdk::{Client, GroupId, Options, SkipReason, testing::Channel};
use tempfile::TempDir;
use tonic::body::Body;
use tower::ServiceExt;

use crate::stored::{offline, unpack};

/// The recorded relay and homes, at the time of the recording, when no key package had expired.
pub(crate) struct Recorded {
    pub(crate) folder: TempDir,
    relay: Relay,
    pub(crate) invite: String,
    pub(crate) time: u64,
}

impl Recorded {
    async fn start() -> Self {
        Self::start_in(unpack(), "bob-2").await
    }

    /// Serves the relay in an unpacked fixture. The home `witness` tells which realm it has.
    pub(crate) async fn start_in(folder: TempDir, witness: &str) -> Self {
        let facts = std::fs::read(folder.path().join("facts.json")).unwrap();
        let facts: serde_json::Value = serde_json::from_slice(&facts).unwrap();
        let time = facts["time"].as_u64().unwrap();
        let witness = offline(folder.path().join(witness).into()).clock(move || time);
        let witness = Client::open(witness).await.unwrap();
        let realm = Realm::new(&witness.profile().realm, &witness.profile().suite).unwrap();
        witness.close().await.unwrap();
        let store = Disk::open(&folder.path().join("relay/store"), Default::default());
        let (store, clock) = (Arc::new(store.unwrap()), Arc::new(move || time));
        let relay = Relay::in_process(realm, store, Limits::default(), clock, 0).await;
        Self {
            folder,
            relay: relay.unwrap(),
            invite: facts["invite"].as_str().unwrap().to_owned(),
            time,
        }
    }

    pub(crate) fn reach(&self, options: Options) -> Options {
        let (relay, time) = (self.relay.clone(), self.time);
        let connect = move || {
            let service = relay.service();
            Channel::new(tower::service_fn(move |request: http::Request<Body>| {
                let answer = service.clone().oneshot(request);
                async move { answer.await.map_err(|never| match never {}) }
            }))
        };
        options.clock(move || time).channel(connect)
    }

    pub(crate) async fn open(&self, name: &str) -> Client {
        online(self.reach(self.folder.path().join(name).into())).await
    }
}

async fn version(client: &Client, group: GroupId) -> u32 {
    client.group(group).await.unwrap().version
}

#[tokio::test]
async fn a_group_keeps_version_1s_rules_until_every_device_has_been_upgraded() {
    let recorded = Recorded::start().await;
    let (dave, carol) = (recorded.open("dave").await, recorded.open("carol").await);
    let with_erin = dave
        .create_group("Old", &["carol", "erin"])
        .await
        .unwrap()
        .id;
    let without = found(&dave, &[&carol]).await;
    say(&carol, with_erin, "for erin").await;
    assert_eq!(
        [
            version(&carol, with_erin).await,
            version(&carol, without).await
        ],
        [1, 2]
    );
    let skipped = dave.add(without, &["erin"]).await.unwrap().done().unwrap();
    assert_eq!(skipped[0].reason, SkipReason::UpgradeNeeded);

    // Under version 1's rules too, a recovered device that revokes the lost one stays a member.
    let phrase = carol.recovery_phrase().await.unwrap().unwrap();
    for client in [&dave, &carol] {
        client.close().await.unwrap();
    }
    let (options, invite) = (recorded.reach(Options::in_memory()), &recorded.invite);
    let new = Client::recover(options, "carol", invite, phrase.clone())
        .await
        .unwrap();
    new.revoke_device(carol.profile().device, Some(phrase))
        .await
        .unwrap();
    let dave = recorded.open("dave").await;
    assert_eq!(
        agree(&[&dave, &new], with_erin).await,
        ["carol", "dave", "erin"]
    );
    assert_eq!(version(&new, with_erin).await, 1);

    let erin = recorded.open("erin").await;
    say(&erin, with_erin, "upgraded").await;
    add(&dave, without, &["erin"]).await;
    sync(&[&erin]).await;
    assert_eq!(texts(&erin, with_erin).await, ["for erin", "upgraded"]);
    assert_eq!(version(&dave, with_erin).await, 2);
    assert_eq!(member(&erin, without, "erin").await.devices.len(), 1);
}

#[tokio::test]
async fn a_device_is_kept_out_of_its_accounts_own_group_until_it_is_upgraded() {
    let recorded = Recorded::start().await;
    let token = recorded.relay.invite_token(30);
    let invite = Invite::new(vec!["relay.invalid:1".into()], token, None);
    let (invite, mut names) = (invite.unwrap().to_string(), vec!["bob".to_owned()]);
    for name in (0..30).map(|number| format!("extra{number}")) {
        let home = recorded.reach(Options::in_memory().key_packages(0));
        let client = Client::register(home, &name, &invite).await.unwrap();
        client.close().await.unwrap();
        names.push(name);
    }
    let dave = recorded.open("dave").await;
    let large = dave.create_group("Large", &names).await.unwrap().id;
    let unread_after_bob_has_read = async || {
        let bob = recorded.open("bob").await;
        say(&dave, large, "news").await;
        sync(&[&bob]).await;
        bob.accept(large).await.unwrap();
        bob.mark_read(large, None).await.unwrap();
        sync(&[&bob]).await;
        bob.close().await.unwrap();
        // Opening its home upgrades it.
        let other = recorded.open("bob-2").await;
        let unread = other.group(large).await.unwrap().unread;
        other.close().await.unwrap();
        unread
    };
    assert_eq!(unread_after_bob_has_read().await, 1);
    assert_eq!(unread_after_bob_has_read().await, 0);
}

#[tokio::test]
async fn a_home_says_that_it_has_been_migrated_as_soon_as_it_is_open() {
    let folder = unpack();
    let home = folder.path().join("carol");
    let formats = || {
        let key = std::fs::read(home.join("key")).unwrap();
        [0, 4_096].map(|at| key.get(at).copied()).into_iter().max()
    };
    assert_eq!(formats(), Some(Some(1)));
    let _open = Client::open(offline(home.clone().into())).await.unwrap();
    assert_eq!(formats(), Some(Some(2)));
}
