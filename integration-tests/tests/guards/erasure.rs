//! What somebody who takes a home folder can recover from its files.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use futures_util::future::join_all;
use sheaf_crypto::{Secret, aead};
use sheaf_load::stage::files;
use sheaf_sdk::{
    Client, Options, Update,
    testing::{Order, Row, database},
};
use tempfile::TempDir;

use crate::{
    archives::{back_up, restore},
    backlogs::lose_log,
    support::scene::Scene,
};

type Secrets = BTreeSet<[u8; 32]>;

/// A group in which Bob's home is a folder, and what somebody knew of that folder earlier.
struct Home {
    scene: Scene,
    path: PathBuf,
    /// Rows that the database has had. Any of them may linger in a log, a page or a disk's block.
    rows: RefCell<BTreeSet<Row>>,
    earlier_keys: Vec<Secret>,
    earlier_secrets: Secrets,
    _folder: TempDir,
}

/// What a thief has decrypted.
#[derive(Default)]
struct Loot {
    secrets: Secrets,
    plaintext: Vec<u8>,
}

impl Home {
    async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bob");
        let mut scene = Scene::start_with(Options::home(&path).key_packages(1)).await;
        scene.say(&scene.alice, "a text that was received").await;
        scene.bob.restart().await;
        Self {
            rows: rows(&path).into(),
            earlier_keys: vault_keys(&path),
            earlier_secrets: secrets(&scene.bob).await,
            scene,
            path,
            _folder: folder,
        }
    }

    /// Moves Bob to a new epoch with new keys, and returns the secrets that he has given up.
    async fn move_on(&self) -> Secrets {
        self.scene
            .say(&self.scene.bob, "a text that was sent")
            .await;
        // That came with a renewal, and this commit covers it.
        self.scene.rotate(&self.scene.alice).await;
        let erased = &self.earlier_secrets - &secrets(&self.scene.bob).await;
        assert!(erased.len() >= 6, "an epoch's four, a leaf key and a chain");
        erased
    }

    /// All that these keys open of the rows so far, and all that the keys found there open in turn.
    fn recover(&self, keys: &[Secret]) -> Loot {
        self.rows.borrow_mut().extend(rows(&self.path));
        let (mut loot, mut keys) = (Loot::default(), [keys, &[Secret::zero()]].concat());
        while let Some(key) = keys.pop() {
            for record in self
                .rows
                .borrow()
                .iter()
                .flat_map(|(row, sealed)| aead::open(&key, row, sealed))
            {
                let [_version, high, low, rest @ ..] = record.expose() else {
                    panic!()
                };
                let secrets = rest
                    .as_chunks()
                    .0
                    .iter()
                    .take(u16::from_be_bytes([*high, *low]).into());
                keys.extend(
                    secrets
                        .filter(|it| loot.secrets.insert(**it))
                        .map(|it| Secret::from_slice(it).unwrap()),
                );
                loot.plaintext.extend(rest);
            }
        }
        loot
    }

    /// Whether somebody who has those rows, and takes the key file now, can read a text.
    fn gives_away(&self, text: &str) -> bool {
        holds(
            &self.recover(&vault_keys(&self.path)).plaintext,
            text.as_bytes(),
        )
    }

    fn assert_gone(&self, erased: &Secrets) {
        assert!(
            self.recover(&self.earlier_keys).secrets.is_superset(erased),
            "the earlier key opens them"
        );
        let found = self.recover(&vault_keys(&self.path)).secrets;
        assert!(!found.is_empty(), "the key file opens the live rows");
        assert!(found.is_disjoint(erased));
        let bytes = contents(&self.path);
        assert!(
            !self
                .earlier_keys
                .iter()
                .any(|key| holds(&bytes, key.expose()))
        );
    }
}

/// The rows in a copy of the database.
fn rows(home: &Path) -> BTreeSet<Row> {
    let copy = tempfile::tempdir().unwrap();
    for file in ["home.db", "home.db-wal"]
        .into_iter()
        .filter(|it| home.join(it).exists())
    {
        fs::copy(home.join(file), copy.path().join(file)).unwrap();
    }
    let database = database(&copy.path().join("home.db")).unwrap();
    database
        .scan(&[], &[0xff], Order::Ascending, usize::MAX)
        .unwrap()
        .into_iter()
        .collect()
}

async fn secrets(client: &Client) -> Secrets {
    client
        .secrets()
        .await
        .unwrap()
        .iter()
        .map(|secret| *secret.expose())
        .collect()
}

/// Every key in the key file. Without a passphrase they are sealed under zero and their number.
fn vault_keys(home: &Path) -> Vec<Secret> {
    let file = fs::read(home.join("key")).unwrap();
    let places = file
        .windows(32 + aead::OVERHEAD)
        .filter(|it| it.iter().any(|&byte| byte != 0));
    let open = |sealed| {
        let numbers = (0..32).map(u64::to_be_bytes);
        { numbers }.find_map(|number| aead::open(&Secret::zero(), &number, sealed).ok())
    };
    places
        .filter_map(open)
        .map(|key| Secret::from_slice(key.expose()).unwrap())
        .collect()
}

/// All files, less their empty blocks.
fn contents(home: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    for file in files(home) {
        let file = fs::read(file).unwrap();
        file.chunks(4_096)
            .filter(|block| *block != [0; 4_096])
            .for_each(|it| bytes.extend(it));
    }
    bytes
}

pub(crate) fn holds(bytes: &[u8], wanted: &[u8]) -> bool {
    bytes.windows(wanted.len()).any(|window| window == wanted)
}

#[tokio::test(start_paused = true)]
async fn no_secret_and_no_text_is_in_the_clear() {
    let home = Home::start().await;
    home.move_on().await;
    let bob = &home.scene.bob;
    bob.unplug();
    bob.send(home.scene.group, "a text that is queued")
        .await
        .unwrap();
    let all = &home.earlier_secrets | &secrets(bob).await;
    let words = bob
        .recovery_phrase()
        .await
        .unwrap()
        .unwrap()
        .words()
        .join(" ");

    let bytes = contents(&home.path);
    assert!(
        holds(&bytes, b"CREATE TABLE"),
        "the search finds what is in the clear"
    );
    for secret in all {
        assert!(!holds(&bytes, &secret) && !holds(&bytes, hex::encode(secret).as_bytes()));
    }
    for text in ["a text that", "the test", "alice", &words] {
        assert!(!holds(&bytes, text.as_bytes()), "{text:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn closing_makes_erased_secrets_unrecoverable() {
    let home = Home::start().await;
    let erased = home.move_on().await;
    assert!(
        home.recover(&vault_keys(&home.path))
            .secrets
            .is_superset(&erased)
    );
    home.scene.bob.close().await.unwrap();
    home.assert_gone(&erased);
}

#[tokio::test(start_paused = true)]
async fn a_running_client_makes_them_unrecoverable_within_a_minute() {
    let home = Home::start().await;
    // Being offline must not delay it.
    let erased = home.move_on().await;
    home.scene.bob.unplug();
    tokio::time::sleep(Duration::from_secs(59)).await;
    home.assert_gone(&erased);
}

#[tokio::test(start_paused = true)]
async fn a_removed_device_keeps_no_secret_of_the_group() {
    let home = Home::start().await;
    home.scene.remove("bob").await;
    let erased = &home.earlier_secrets - &secrets(&home.scene.bob).await;
    assert!(erased.len() >= 6);
    home.scene.bob.close().await.unwrap();
    home.assert_gone(&erased);
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_recovery_phrase_is_unrecoverable_at_once() {
    let home = Home::start().await;
    home.scene.bob.forget_recovery_phrase().await.unwrap();
    assert!(home.scene.bob.recovery_phrase().await.unwrap().is_none());
    let erased = &home.earlier_secrets - &secrets(&home.scene.bob).await;
    assert_eq!(erased.len(), 1);
    home.assert_gone(&erased);
}

#[tokio::test(start_paused = true)]
async fn a_text_that_is_edited_deleted_or_has_disappeared_is_unrecoverable_within_a_minute() {
    let home = Home::start().await;
    let (alice, bob, group) = (&home.scene.alice, &home.scene.bob, home.scene.group);
    let edited = alice.send(group, "a text with a slip").await.unwrap().id;
    let deleted = bob
        .send(group, "a text that is regretted")
        .await
        .unwrap()
        .id;
    let update = Update::default().disappear_after(Duration::from_secs(600));
    alice.update_group(group, update).await.unwrap();
    let brief = alice.send(group, "a text that goes soon").await.unwrap().id;
    alice.react(group, brief, "her reaction").await.unwrap();
    home.scene.settle().await;
    bob.react(group, brief, "his reaction").await.unwrap();
    bob.unplug();
    let unsent = bob
        .send(group, "a text that never leaves")
        .await
        .unwrap()
        .id;
    let texts = [
        "was received",
        "with a slip",
        "is regretted",
        "never leaves",
        "goes soon",
    ];
    assert_eq!(texts.map(|it| home.gives_away(it)), [true; 5]);

    bob.delete(group, unsent).await.unwrap();
    bob.reconnect().await;
    alice
        .edit(group, edited, "a text that is right")
        .await
        .unwrap();
    bob.delete(group, deleted).await.unwrap();
    tokio::time::sleep(Duration::from_secs(59)).await;
    assert_eq!(
        texts.map(|it| home.gives_away(it)),
        [true, false, false, false, true]
    );
    assert!(home.gives_away("is right"));
    let reactions = ["her reaction", "his reaction"];
    assert_eq!(reactions.map(|it| home.gives_away(it)), [true; 2]);
    tokio::time::sleep(Duration::from_secs(600)).await;
    assert_eq!(
        texts.map(|it| home.gives_away(it)),
        [true, false, false, false, false]
    );
    assert_eq!(reactions.map(|it| home.gives_away(it)), [false; 2]);
}

#[tokio::test(start_paused = true)]
async fn the_search_index_is_sealed_and_erased_with_the_messages() {
    let home = Home::start().await;
    let (alice, bob, group) = (&home.scene.alice, &home.scene.bob, home.scene.group);
    let mut ids = Vec::new();
    // Only the index has these words in lower case.
    for text in ["EDITED", "DELETED", "MINE", "CLEARED"] {
        ids.push(alice.send(group, text).await.unwrap().id);
    }
    let lifetime = |seconds| Update::default().disappear_after(Duration::from_secs(seconds));
    alice.update_group(group, lifetime(600)).await.unwrap();
    alice.send(group, "BRIEF").await.unwrap();
    alice.update_group(group, lifetime(0)).await.unwrap();
    join_all((0..128).map(|_| alice.send(group, "filling"))).await;
    let words = ["edited", "deleted", "mine", "brief", "cleared"];
    let expect = async |gone: usize| {
        tokio::time::sleep(Duration::from_secs(59)).await;
        let loot = home.recover(&vault_keys(&home.path)).plaintext;
        for (at, word) in words.into_iter().enumerate() {
            for form in [word, &word.to_uppercase()] {
                assert_eq!(holds(&loot, form.as_bytes()), at >= gone, "{form}");
            }
            let found = bob.search(None, word, None, 10).await.unwrap();
            assert_eq!(found.messages.len(), usize::from(at >= gone));
        }
    };
    expect(0).await;
    assert!(!holds(&contents(&home.path), b"cleared"));
    alice.edit(group, ids[0], "other").await.unwrap();
    expect(1).await;
    alice.delete(group, ids[1]).await.unwrap();
    expect(2).await;
    bob.delete_for_me(group, &ids[2..3]).await.unwrap();
    expect(3).await;
    tokio::time::sleep(Duration::from_secs(400)).await;
    expect(4).await;
    bob.clear_history(group).await.unwrap();
    expect(5).await;
}

#[tokio::test(start_paused = true)]
async fn a_message_that_a_restore_has_moved_is_erased_from_its_old_place_too() {
    let home = Home::start().await;
    let tablet = home.scene.world.link(&home.scene.bob).await;
    let (bob, group) = (&home.scene.bob, home.scene.group);
    // The tablet alone gets this one.
    lose_log(&home.scene, bob);
    home.scene.say(&home.scene.alice, "from the archive").await;
    assert!(home.gives_away("was received"));
    assert_eq!(
        restore(bob, &back_up(&tablet).await)
            .await
            .unwrap()
            .messages,
        1
    );
    let moved = bob
        .messages(group, None, 1)
        .await
        .unwrap()
        .messages
        .remove(0);
    bob.delete_for_me(group, &[moved.id]).await.unwrap();
    tokio::time::sleep(Duration::from_secs(59)).await;
    assert_eq!(
        ["was received", "from the archive"].map(|it| home.gives_away(it)),
        [false, true]
    );
}

#[tokio::test(start_paused = true)]
async fn only_the_owner_can_read_the_home() {
    let home = Home::start().await;
    home.move_on().await;
    home.scene.bob.close().await.unwrap();
    let (mut unvisited, mut wrong) = (vec![home.path.clone()], Vec::new());
    while let Some(path) = unvisited.pop() {
        let mode = fs::metadata(&path).unwrap().permissions().mode() & 0o777;
        if mode != if path.is_dir() { 0o700 } else { 0o600 } {
            wrong.push(format!("{} has mode {mode:o}", path.display()));
        }
        unvisited.extend(
            fs::read_dir(&path)
                .into_iter()
                .flatten()
                .map(|it| it.unwrap().path()),
        );
    }
    assert_eq!(wrong, [""; 0]);
}
