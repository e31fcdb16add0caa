//! What somebody who takes a home folder can recover from its files.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use sheaf_crypto::{Secret, aead};
use sheaf_disk::{Disk, KeyRange, Order, Store};
use sheaf_load::stage::files;
use sheaf_sdk::{Client, Options, Update};
use tempfile::TempDir;

use crate::support::scene::Scene;

type Secrets = BTreeSet<[u8; 32]>;

/// A group in which Bob's home is a folder, and what somebody knew of that folder earlier.
struct Home {
    scene: Scene,
    path: PathBuf,
    /// The keys of the secret rows, which are their associated data.
    rows: Vec<Vec<u8>>,
    earlier_keys: Vec<Secret>,
    earlier_secrets: Secrets,
    _folder: TempDir,
}

impl Home {
    async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bob");
        let mut scene = Scene::start_with(Options::home(&path).key_packages(1)).await;
        scene.say(&scene.alice, "a text that was received").await;
        scene.bob.close().await.unwrap();
        let store = Disk::open(&path.join("store"), sheaf_disk::Options::default()).unwrap();
        let rows = store
            .scan(&KeyRange::prefix(b"S"), Order::Ascending, usize::MAX)
            .unwrap();
        drop(store);
        scene.bob.restart().await;
        Self {
            rows: rows.into_iter().map(|(key, _)| key).collect(),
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
        let erased = &self.earlier_secrets - &secrets(&self.scene.bob).await;
        assert!(erased.len() >= 6, "an epoch's four, a leaf key and a chain");
        erased
    }

    /// The secrets in every copy of a secret row, live or not, that one of `keys` opens.
    fn recover(&self, keys: &[Secret]) -> Secrets {
        let (bytes, mut found) = (contents(&self.path), Secrets::new());
        // A value follows its length; that of a row with a secret is at least this.
        for (start, head) in bytes.windows(4).enumerate() {
            let &[0, 0, high @ 0..4, low] = head else {
                continue;
            };
            let length = usize::from(u16::from_be_bytes([high, low]));
            let sealed = bytes[start + 4..]
                .get(..length)
                .filter(|it| it.len() >= aead::OVERHEAD + 36);
            // A random nonce does not have three zeros in a row, and sled's own numbers do.
            let Some(sealed) = sealed.filter(|it| !it[..12].windows(3).any(|it| it == [0; 3]))
            else {
                continue;
            };
            let attempts = keys
                .iter()
                .flat_map(|key| self.rows.iter().map(move |row| (key, row)));
            for record in attempts.flat_map(|(key, row)| aead::open(key, row, sealed)) {
                let (count, rest) = record.expose().split_first_chunk().unwrap();
                found.extend(
                    rest.as_chunks()
                        .0
                        .iter()
                        .take(u32::from_be_bytes(*count) as usize),
                );
            }
        }
        found
    }

    /// All that the folder gives: with its key file, and then with each secret as a key.
    fn recover_from_folder(&self) -> Secrets {
        let found = self.recover(&vault_keys(&self.path));
        let as_keys = found
            .iter()
            .map(|secret| Secret::from_slice(secret).unwrap());
        &found | &self.recover(&Vec::from_iter(as_keys.chain([Secret::zero()])))
    }

    fn assert_gone(&self, erased: &Secrets) {
        assert!(
            self.recover(&self.earlier_keys).is_superset(erased),
            "old rows are still there"
        );
        let found = self.recover_from_folder();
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

fn holds(bytes: &[u8], wanted: &[u8]) -> bool {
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
        holds(&bytes, b"segment_size"),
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
    assert!(home.recover(&vault_keys(&home.path)).is_superset(&erased));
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
async fn the_key_of_a_message_that_has_disappeared_is_unrecoverable() {
    let mut home = Home::start().await;
    let (alice, group) = (&home.scene.alice, home.scene.group);
    let update = Update::default().disappear_after(Duration::from_secs(600));
    alice.update_group(group, update).await.unwrap();
    home.scene.say(alice, "gone soon").await;
    home.scene.bob.close().await.unwrap();
    let store = Disk::open(&home.path.join("store"), sheaf_disk::Options::default()).unwrap();
    let drawers = store.scan(&KeyRange::prefix(b"Sd"), Order::Ascending, usize::MAX);
    home.rows = drawers.unwrap().into_iter().map(|(key, _)| key).collect();
    drop(store);
    let keys = vault_keys(&home.path);
    let drawer = home.recover(&keys);
    assert_eq!(drawer.len(), 1);

    home.scene.bob.restart().await;
    tokio::time::sleep(Duration::from_secs(600 + 600 / 8 + 60)).await;
    assert_eq!(home.recover(&keys), drawer, "the old row is still there");
    assert!(home.recover_from_folder().is_empty());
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
