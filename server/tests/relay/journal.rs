//! What a restore must not undo: suspensions, deletions and revoked invites.

use std::{
    fs,
    path::{Path, PathBuf},
};

use sheaf_crypto::Secret;
use sheaf_proto::{
    Reason,
    wire::{self, entry, request::Kind},
};
use tempfile::TempDir;
use tokio::process::Child;

use crate::{
    backups::{name, restore, run},
    binary::{command, fails, serve},
    blobs::Blob,
    connect::connect,
    deletion::delete,
    support::{Api, Device, eventually, refused},
};

/// A running relay in a folder of `scratch`.
struct Operated {
    relay: Child,
    api: Api,
    folder: PathBuf,
}

impl Operated {
    async fn start(scratch: &TempDir, folder: &str, settings: &[&str]) -> Self {
        let folder = scratch.path().join(folder);
        let (relay, address) = serve(&folder, settings).await;
        let api = Api::new(connect(address, &folder).await, &[]).await;
        let mut this = Self { relay, api, folder };
        this.api.invite = token(&this.operate(&["invite", "--uses", "100"]).await);
        this
    }

    async fn operate(&self, words: &[&str]) -> String {
        operate(&self.folder, words).await
    }

    async fn back_up(&self) -> PathBuf {
        let file = self.folder.with_extension("backup");
        self.operate(&["backup", name(&file)]).await;
        file
    }

    /// Kills the relay, and starts one on `backup` with its key and its journal.
    async fn replace(mut self, scratch: &TempDir, backup: &Path, folder: &str) -> Self {
        self.relay.kill().await.unwrap();
        let mut restore = restore(&scratch.path().join(folder), name(backup), &self.folder);
        let output = restore.output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        let key = scratch.path().join(folder).join("backup.key");
        fs::copy(self.folder.join("backup.key"), key).unwrap();
        Self::start(scratch, folder, &[]).await
    }

    /// Kills the relay, and gives its folder.
    async fn stop(mut self) -> PathBuf {
        self.relay.kill().await.unwrap();
        self.folder
    }
}

async fn operate(folder: &Path, words: &[&str]) -> String {
    let (succeeded, said) = run(words[0], folder, &words[1..]).await;
    assert!(succeeded, "{words:?}: {said}");
    said
}

async fn suspended(folder: &Path, settings: &[&str]) -> Vec<String> {
    let list = operate(folder, &[&["account", "list"], settings].concat()).await;
    let lines = list.lines().filter(|it| it.starts_with("suspended"));
    lines
        .map(|it| it.rsplit(' ').next().unwrap().into())
        .collect()
}

fn token(url: &str) -> Vec<u8> {
    url.parse::<sheaf_proto::Invite>().unwrap().token().into()
}

#[tokio::test]
async fn a_restore_keeps_suspensions_deletions_and_revoked_invites() {
    let scratch = tempfile::tempdir().unwrap();
    let mut relay = Operated::start(&scratch, "old", &[]).await;
    let mut users = Vec::new();
    for name in ["alice", "bob", "carol", "dave", "erin", "frank"] {
        users.push(relay.api.user(name).await);
    }
    let [alice, bob, carol, dave, erin, frank] = &users[..] else {
        unreachable!()
    };
    let (group, blob) = (alice.gather(&[frank]).await, Blob::new(10));
    blob.upload(frank).await.unwrap();
    let early = relay.operate(&["invite"]).await;
    relay.operate(&["account", "suspend", "carol"]).await;
    let backup = relay.back_up().await;

    let late = relay.operate(&["invite"]).await;
    for words in [
        &["account", "suspend", "bob"][..],
        &["account", "resume", "bob"],
        &["account", "suspend", "bob"],
        &["account", "resume", "carol"],
        &["account", "suspend", "dave"],
        &["account", "delete", "dave", "--yes"],
        &["account", "delete", "erin", "--yes", "--free-name"],
        &["invite", "revoke", early.trim()],
        &["invite", "revoke", late.trim()],
    ] {
        relay.operate(words).await;
    }
    delete(frank, frank, &[frank]).await.unwrap();

    // The second restore takes the journal that the first has passed on.
    for folder in ["new", "newer"] {
        relay = relay.replace(&scratch, &backup, folder).await;
        let api = &relay.api;
        let login = async |device: &Device| {
            let mut device = device.clone();
            device.api = api.clone();
            device.login().await
        };
        refused(login(bob).await, Reason::Suspended);
        login(carol).await.unwrap();
        for deleted in [dave, erin, frank] {
            refused(login(deleted).await, Reason::Deleted);
        }
        refused(api.device("dave").register().await, Reason::NameTaken);
        api.user("erin").await;
        for url in [&early, &late] {
            let mut grace = api.device("grace");
            grace.api.invite = token(url);
            let refusal = refused(grace.register().await, Reason::BadInvite);
            assert!(refusal.message.contains("revoked"));
        }

        // Frank's group is told with his own signature, so that any member can remove him.
        let alice = alice.on(api).await;
        let told = [
            Kind::Deleted(frank.certificate.account().to_vec()),
            Kind::Revocation(frank.revocation()),
        ];
        let told = told.map(|kind| entry::Kind::Request(wire::Request { kind: Some(kind) }));
        eventually(async || alice.later_entries(&group).await.len() >= told.len()).await;
        assert_eq!(alice.later_entries(&group).await, told);
        refused(blob.fetch(&alice).await, Reason::Gone);
        relay.operate(&["check"]).await;
    }
}

#[tokio::test]
async fn an_account_that_the_backup_lacks_comes_back_as_it_was_left() {
    let scratch = tempfile::tempdir().unwrap();
    let relay = Operated::start(&scratch, "old", &[]).await;
    relay.api.user("dave").await;
    let backup = relay.back_up().await;
    relay
        .operate(&["account", "delete", "dave", "--yes", "--free-name"])
        .await;
    let mut users = Vec::new();
    for name in ["bob", "carol", "dave"] {
        users.push(relay.api.user(name).await);
        relay.operate(&["account", "suspend", name]).await;
    }
    relay.operate(&["account", "resume", "carol"]).await;
    relay.operate(&["account", "delete", "dave", "--yes"]).await;

    let relay = relay.replace(&scratch, &backup, "new").await;
    assert!(relay.operate(&["check"]).await.starts_with("accounts: 0,"));
    users.iter_mut().for_each(|it| it.api = relay.api.clone());
    let [bob, carol, dave] = &users[..] else {
        unreachable!()
    };
    refused(dave.register().await, Reason::Deleted);
    refused(relay.api.device("dave").register().await, Reason::NameTaken);
    carol.clone().enrol().await;
    bob.register().await.unwrap();
    refused(bob.login().await, Reason::Suspended);
    assert!(relay.operate(&["check"]).await.starts_with("accounts: 2,"));

    relay.operate(&["account", "resume", "bob"]).await;
    bob.login().await.unwrap();
    relay.operate(&["account", "suspend", "carol"]).await;
    assert_eq!(suspended(&relay.stop().await, &[]).await, ["carol"]);
}

#[tokio::test]
async fn a_restore_keeps_revocations_and_new_account_keys() {
    let scratch = tempfile::tempdir().unwrap();
    let relay = Operated::start(&scratch, "old", &[]).await;
    let (api, seed) = (&relay.api, Secret::random(&mut rand::rng()));
    let first = api.realm.suite().signatures().signer(&seed);
    let copy = api.realm.suite().signatures().signer(&seed);
    let bob = api.certify("bob", copy.into(), api.signer());
    let (alice, bob) = tokio::join!(api.user("alice"), bob.enrol());
    let (lost, thief) = tokio::join!(alice.sibling().enrol(), bob.sibling().enrol());
    let backup = relay.back_up().await;
    alice.revoke(&lost).await.unwrap();
    bob.replace_key(first).await;

    let relay = relay.replace(&scratch, &backup, "new").await;
    let at_new = |device: &Device| {
        let mut device = device.clone();
        device.api = relay.api.clone();
        device
    };
    for stolen in [&lost, &thief] {
        refused(at_new(stolen).login().await, Reason::Revoked);
    }
    refused(at_new(&bob).sibling().register().await, Reason::Invalid);
    let listed = bob.on(&relay.api).await.account("bob").await.unwrap();
    assert_eq!(listed.histories.len(), 1);
}

#[tokio::test]
async fn a_restore_needs_the_realms_journal_unless_that_is_waived() {
    let scratch = tempfile::tempdir().unwrap();
    let other = Operated::start(&scratch, "other", &[]).await.stop().await;
    let relay = Operated::start(&scratch, "old", &[]).await;
    relay.api.user("bob").await;
    let backup = relay.back_up().await;
    relay.operate(&["account", "suspend", "bob"]).await;
    let (old, copy) = (relay.stop().await, &scratch.path().join("new"));
    let [key, foreign, absent] = [
        old.join("backup.key"),
        other.join("journal"),
        old.join("no"),
    ];
    let start = [name(&backup), "--backup-key-file", name(&key)];

    for (rest, cause) in [
        (&[][..], "there is no journal"),
        (&["--journal-file", name(&absent)], "there is no journal"),
        (&["--journal", name(&absent)], "No such file"),
        (&["--journal", name(&foreign)], "of another realm"),
        (&["--journal", name(&backup)], "no journal of a relay"),
    ] {
        let error = fails(command("restore", copy, &[&start, rest].concat())).await;
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read_dir(copy).unwrap().count(), 0);
    }
    operate(
        copy,
        &[&["restore", "--without-journal"][..], &start].concat(),
    )
    .await;
    assert!(suspended(copy, &[]).await.is_empty());
    // A journal that turns up later still counts.
    fs::copy(old.join("journal"), copy.join("journal")).unwrap();
    assert_eq!(suspended(copy, &[]).await, ["bob"]);
}

#[tokio::test]
async fn a_journal_outside_the_folder_outlives_it() {
    let scratch = tempfile::tempdir().unwrap();
    let [journal, key] = &["journal", "key"].map(|it| scratch.path().join(it));
    let settings = &[
        "--journal-file",
        name(journal),
        "--backup-key-file",
        name(key),
    ];
    let relay = Operated::start(&scratch, "relay", &[]).await;
    tokio::join!(relay.api.user("bob"), relay.api.user("carol"));
    let backup = relay.back_up().await;
    relay.operate(&["account", "suspend", "bob"]).await;
    let folder = relay.stop().await;
    fs::rename(folder.join("backup.key"), key).unwrap();

    let relay = Operated::start(&scratch, "relay", settings).await;
    relay.operate(&["account", "suspend", "carol"]).await;
    let (copy, restore) = (scratch.path().join("copy"), ["restore", name(&backup)]);
    operate(&copy, &[&restore[..], settings].concat()).await;
    let error = fails(command("serve", &copy, settings)).await;
    assert!(error.contains("another relay is using"), "{error}");

    fs::remove_dir_all(relay.stop().await).unwrap();
    operate(&folder, &[&restore[..], settings].concat()).await;
    assert_eq!(suspended(&folder, settings).await, ["bob", "carol"]);

    fs::remove_file(journal).unwrap();
    let error = fails(command("serve", &folder, settings)).await;
    assert!(error.contains("the journal is missing"), "{error}");
}

#[tokio::test]
async fn a_torn_last_record_is_dropped_and_other_damage_is_named() {
    let scratch = tempfile::tempdir().unwrap();
    let relay = Operated::start(&scratch, "old", &[]).await;
    tokio::join!(relay.api.user("bob"), relay.api.user("carol"));
    let backup = relay.back_up().await;
    relay.operate(&["account", "suspend", "bob"]).await;
    let folder = relay.stop().await;
    let journal = &folder.join("journal");
    let whole = fs::read_to_string(journal).unwrap();
    let record = whole.lines().last().unwrap();

    for tail in [&record[..9], record, "\0\0\0\n"] {
        fs::write(journal, whole.clone() + tail).unwrap();
        Operated::start(&scratch, "old", &[]).await.stop().await;
        assert_eq!(fs::read_to_string(journal).unwrap(), whole);
    }
    for (text, cause) in [
        (
            whole.replace(record, &format!("00{record}\n{record}")),
            "line 3 of",
        ),
        (whole.replace("journal 1", "journal 2"), "later release"),
    ] {
        fs::write(journal, text).unwrap();
        let error = fails(command("serve", &folder, &[])).await;
        assert!(error.contains(cause), "{error}");
    }

    fs::write(journal, whole.clone() + &record[..9]).unwrap();
    let relay = Operated::start(&scratch, "old", &[]).await;
    relay.operate(&["account", "suspend", "carol"]).await;
    let relay = relay.replace(&scratch, &backup, "new").await;
    assert_eq!(suspended(&relay.folder, &[]).await, ["bob", "carol"]);
}
