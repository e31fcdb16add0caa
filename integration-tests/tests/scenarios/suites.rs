//! The suites that are not the default, through the relay and the SDK.

use futures_util::future::join_all;
use sheaf_crypto::{kdf, suite::Signer};
use sheaf_load::{
    raw::Raw,
    stage::{Stage, agree, found, say},
    steps::{all_read, epoch, hear, member, online, remove, rotate},
};
use sheaf_proto::{Revocation, limits, wire};
use sheaf_sdk::{Client, Error, Options, SkipReason};

use crate::{
    attachments::{read, share},
    linking::{complete, offer},
};

async fn stage(suite: &str) -> Stage {
    Stage::start_with(|it| it.suite = Some(suite.into())).await
}

async fn a_group_lives_its_life(suite: &str) {
    let mut stage = stage(suite).await;
    let alice = stage.on_disk("alice").await;
    let [phone, carol] = stage.in_memory(["bob", "carol"]).await;
    assert_eq!(alice.profile().suite, suite);
    let group = found(&alice, &[&phone, &carol]).await;
    let longest = "x".repeat(limits::TEXT_BYTES);
    say(&phone, group, &longest).await;
    all_read(&[&alice, &carol], group, &[longest]).await;

    let file = share(&phone, group, b"a file").await;
    let laptop = complete(offer(&phone).await, Options::in_memory()).await;
    assert_eq!(read(&laptop, group, file).await.unwrap(), b"a file");
    rotate(&laptop, group).await;
    agree(&[&alice, &phone, &laptop, &carol], group).await;

    let device = laptop.profile().device;
    phone.revoke_device(device, None).await.unwrap();
    assert_eq!(laptop.sync().await, Err(Error::Revoked));
    remove(&alice, group, "carol").await;
    assert_eq!(agree(&[&alice, &phone], group).await.len(), 2);
    assert_eq!(member(&alice, group, "bob").await.devices.len(), 1);

    alice.close().await.unwrap();
    stage.stop_relay().await;
    stage.start_relay().await;
    let alice = Client::open(stage.path("alice")).await.unwrap();
    sheaf_load::steps::reconnect(&[&alice, &phone]).await;
    say(&alice, group, "after the restart").await;
    hear(&phone, "after the restart").await;
}

#[tokio::test]
async fn a_group_lives_its_life_on_mm1024() {
    a_group_lives_its_life("mm1024").await;
}

#[tokio::test]
async fn a_group_lives_its_life_on_xwing() {
    a_group_lives_its_life("xwing").await;
}

/// 7 accounts of 32 devices have 2.4 MB of key packages, which is more than a core.
#[tokio::test(flavor = "multi_thread")]
async fn adds_and_revocations_that_are_too_large_for_one_commit_take_several() {
    let stage = stage("mm1024").await;
    let home = || Options::in_memory().key_packages(0);
    let further = async |first: &Client| {
        let phrase = first.recovery_phrase().await.unwrap().unwrap();
        Client::recover(home(), &first.profile().name, stage.invite(), phrase).await
    };
    let (mut names, mut firsts) = (vec!["nobody".to_owned()], Vec::new());
    for name in (0..7).map(|it| format!("user{it}")) {
        let first = stage.register(home(), &name).await;
        for device in join_all((1..32).map(|_| further(&first))).await {
            device.unwrap().close().await.unwrap();
        }
        names.push(name);
        firsts.push(first);
    }
    let refused = further(&firsts[0]).await.unwrap_err();
    assert!(refused.to_string().contains("32 devices"), "{refused}");
    let mut owners = Vec::new();
    for first in &firsts {
        owners.push((Raw::of(first).await, account_key(first).await));
    }
    let last = firsts.pop().unwrap();
    for closed in join_all(firsts.iter().map(Client::close)).await {
        closed.unwrap();
    }
    drop(firsts);

    let alices = home();
    let alice = stage.register(alices.clone(), "alice").await;
    let group = found(&alice, &[]).await;
    let skipped = alice.add(group, &names).await.unwrap().done().unwrap();
    let skipped = Vec::from_iter(skipped.iter().map(|it| (it.name.as_str(), it.reason)));
    assert_eq!(skipped, [("nobody", SkipReason::UnknownAccount)]);
    assert_eq!(epoch(&alice, group).await, 2);
    let claimed = r#"sheaf_delivered_bytes_total{method="ClaimKeyPackages"}"#;
    let each = stage.metric(claimed).await / (7 * 32);
    assert!(
        (11_000..16_000).contains(&each),
        "a package is claimed once: {each}"
    );
    let devices = async |client: &Client| -> usize {
        let members = client.group(group).await.unwrap().members;
        members.iter().map(|it| it.devices.len()).sum()
    };
    assert_eq!(devices(&alice).await, 1 + 7 * 32);
    assert_eq!(agree(&[&alice, &last], group).await.len(), 8);

    // With nobody online, 93 revocations pile up in the log.
    alice.close().await.unwrap();
    last.close().await.unwrap();
    for (raw, key) in &owners[..3] {
        let (realm, own) = (&raw.identity.realm, &raw.identity.certificate);
        for device in raw.account(own.name()).await.unwrap().devices {
            if device.device_key != own.as_wire().device_key {
                let revocation = Revocation::issue(realm, &**key, &device.device_key);
                let revocation = Some(revocation.as_wire().clone());
                let request = raw.request(wire::RevokeRequest { revocation });
                raw.relay().revoke(request).await.unwrap();
            }
        }
    }
    let alice = online(alices).await;
    say(&alice, group, "to those who are left").await;
    assert_eq!(devices(&alice).await, 1 + 7 * 32 - 93);
    assert!(epoch(&alice, group).await >= 4, "a commit takes 64");
}

/// Found among the secrets of the account's first device.
async fn account_key(first: &Client) -> Box<dyn Signer> {
    let (me, secrets) = (first.identity(), first.secrets().await.unwrap());
    let context = me.realm.encode("account").finish();
    let seeds = secrets
        .iter()
        .map(|it| kdf(it.expose(), "account-key", &context));
    let mut keys = seeds.map(|it| me.realm.suite().signatures().signer(&it));
    keys.find(|it| it.public_key() == me.certificate.as_wire().account_key)
        .unwrap()
}
