//! An account's several devices, and what becomes of a group when they go.

use sheaf_load::{
    raw::{Raw, reason},
    stage::{Stage, agree, found, say, sync, texts},
    steps::{add, all_read, changes, link, member},
};
use sheaf_proto::{Reason, Violation};
use sheaf_sdk::{
    Client, DeviceId, Error, GroupId, Status,
    testing::{CommitError, Proposal},
};

async fn devices(client: &Client, group: GroupId, name: &str) -> Vec<DeviceId> {
    let devices = member(client, group, name).await.devices;
    devices.iter().map(|device| device.id).collect()
}

async fn listed(client: &Client) -> Vec<DeviceId> {
    let devices = client.devices().await.unwrap();
    devices.iter().map(|device| device.id).collect()
}

/// A group's only admin leaves, and later its successor revokes its own last device. Each time the
/// member who has been there longest becomes the admin, and can act as one.
#[tokio::test]
async fn a_group_that_loses_its_only_admin_gets_another() {
    let stage = Stage::start().await;
    let names = ["alice", "zoe", "yann", "bob", "carol"];
    let [alice, zoe, yann, bob, carol] = stage.in_memory(names).await;
    let group = found(&alice, &[&zoe]).await;
    add(&alice, group, &["yann"]).await;
    add(&alice, group, &["bob"]).await;
    let admins = async || {
        let members = bob.group(group).await.unwrap().members.into_iter();
        Vec::from_iter(members.filter(|it| it.admin).map(|it| it.name))
    };

    alice.leave(group).await.unwrap().done().unwrap();
    assert_eq!(
        agree(&[&zoe, &yann, &bob], group).await,
        ["bob", "yann", "zoe"]
    );
    assert_eq!(admins().await, ["zoe"]);

    zoe.revoke_device(zoe.profile().device, None).await.unwrap();
    assert_eq!(agree(&[&yann, &bob], group).await, ["bob", "yann", "zoe"]);
    assert_eq!(admins().await, ["yann", "zoe"]);
    yann.remove(group, &["zoe"]).await.unwrap().done().unwrap();
    add(&yann, group, &["carol"]).await;
    assert_eq!(
        agree(&[&yann, &bob, &carol], group).await,
        ["bob", "carol", "yann"]
    );
}

#[tokio::test]
async fn an_accounts_devices_join_speak_and_leave_as_one_member() {
    let stage = Stage::start().await;
    let (alice, phone) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let group = found(&alice, &[&phone]).await;
    say(&phone, group, "before the laptop").await;

    let laptop = link(&stage, &phone, "laptop").await;
    assert_eq!(laptop.profile().account, phone.profile().account);
    assert!(laptop.recovery_phrase().await.unwrap().is_none());
    // Nobody has to ask for it to be added.
    sync(&[&phone]).await;
    let all = [&alice, &phone, &laptop];
    assert_eq!(agree(&all, group).await, ["alice", "bob"]);
    let both = [phone.profile().device, laptop.profile().device];
    assert_eq!(devices(&alice, group, "bob").await, both);
    assert_eq!(listed(&phone).await, both);
    assert_eq!(changes(&alice, group).await.pop().unwrap().linked, ["bob"]);
    say(&laptop, group, "from the laptop").await;
    all_read(&[&laptop], group, &["from the laptop"]).await;
    let expected = ["before the laptop", "from the laptop"];
    all_read(&[&alice, &phone], group, &expected).await;

    let later = found(&alice, &[&phone]).await;
    assert_eq!(devices(&alice, later, "bob").await, both);

    laptop.leave(group).await.unwrap().done().unwrap();
    assert_eq!(agree(&[&alice], group).await, ["alice"]);
    say(&alice, group, "alone").await;
    for device in [&phone, &laptop] {
        sync(&[device]).await;
        assert_eq!(device.group(group).await.unwrap().status, Status::Left);
        assert_eq!(texts(device, group).await.pop().unwrap(), "from the laptop");
    }
    assert_eq!(agree(&all, later).await, ["alice", "bob"]);
}

#[tokio::test]
async fn a_revoked_device_is_out_of_the_relay_and_of_every_group() {
    let stage = Stage::start().await;
    let (alice, phone) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let stolen = link(&stage, &phone, "stolen").await;
    let groups = [
        found(&alice, &[&phone]).await,
        found(&alice, &[&phone]).await,
    ];
    sync(&[&stolen]).await;
    let revoker = link(&stage, &phone, "revoker").await;
    sync(&[&phone]).await;
    let (phrase, kept) = (
        phone.recovery_phrase().await.unwrap(),
        phone.profile().device,
    );
    phone.close().await.unwrap();

    let device = stolen.profile().device;
    revoker.revoke_device(device, phrase).await.unwrap();
    assert_eq!(listed(&revoker).await, [kept, revoker.profile().device]);
    for group in groups {
        say(&alice, group, "not for the thief").await;
        assert_eq!(devices(&alice, group, "bob").await, listed(&revoker).await);
        assert_eq!(changes(&alice, group).await.pop().unwrap().revoked, ["bob"]);
        assert_eq!(stolen.sync().await, Err(Error::Revoked));
        assert_eq!(stolen.send(group, "it is me").await, Err(Error::Revoked));
        assert!(texts(&stolen, group).await.is_empty());
    }
    stolen.close().await.unwrap();
    let again = Client::register(stage.path("stolen"), "bob", stage.invite()).await;
    assert_eq!(again.err(), Some(Error::Revoked));
}

#[tokio::test]
async fn a_revoked_device_cannot_be_added_again() {
    let stage = Stage::start().await;
    let (alice, phone) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let stolen = link(&stage, &phone, "stolen").await;
    let (old, new) = (found(&alice, &[&phone]).await, found(&alice, &[]).await);
    let raw = Raw::of(&alice).await;
    let hoarded = Proposal {
        adds: raw.claim("bob").await.unwrap().split_off(1),
        ..Proposal::default()
    };
    let device = stolen.profile().device;
    phone.revoke_device(device, None).await.unwrap();
    agree(&[&alice, &phone], old).await;

    let mut machine = alice.machine(old).await.unwrap();
    let listed = raw.make_commit(&mut machine, &hoarded);
    let listed = listed.await.unwrap_err();
    assert!(
        matches!(listed, CommitError::Invalid(Violation::Revoked)),
        "{listed}"
    );
    // A group that has never heard of the device has the relay to stop it.
    let mut machine = alice.machine(new).await.unwrap();
    let unlisted = raw.make_commit(&mut machine, &hoarded);
    let submitted = raw.submit_commit(unlisted.await.unwrap(), raw.log_end(new).await);
    assert_eq!(reason(&submitted.await.unwrap_err()), Reason::CannotAdd);
    add(&alice, new, &["bob"]).await;
    for group in [old, new] {
        assert_eq!(
            devices(&alice, group, "bob").await,
            [phone.profile().device]
        );
    }
}

#[tokio::test]
async fn revoking_takes_the_phrase_once_the_device_has_forgotten_it() {
    let stage = Stage::start().await;
    let (alice, phone) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let laptop = link(&stage, &phone, "laptop").await;
    let (phrase, device) = (
        phone.recovery_phrase().await.unwrap(),
        laptop.profile().device,
    );
    let attempt = laptop.revoke_device(phone.profile().device, None).await;
    assert_eq!(attempt, Err(Error::NeedsPhrase));

    phone.forget_recovery_phrase().await.unwrap();
    phone.close().await.unwrap();
    let phone = Client::open(stage.path("bob")).await.unwrap();
    assert!(phone.recovery_phrase().await.unwrap().is_none());
    assert_eq!(
        phone.revoke_device(device, None).await,
        Err(Error::NeedsPhrase)
    );
    let wrong = alice.recovery_phrase().await.unwrap();
    assert!(matches!(
        phone.revoke_device(device, wrong).await,
        Err(Error::Invalid(_))
    ));
    assert_eq!(laptop.sync().await, Ok(()));

    phone.revoke_device(device, phrase).await.unwrap();
    assert_eq!(laptop.sync().await, Err(Error::Revoked));
    assert!(phone.recovery_phrase().await.unwrap().is_none());
}
