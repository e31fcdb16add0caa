//! Finding the messages that did not come through a log of this release.

use std::process::Command;

use sheaf_load::processes::succeeded;
use sheaf_sdk::{Client, Options, testing::Channel};
use tonic::Status;

const HOMES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/compatibility/v1/folders.tar.gz"
);

#[tokio::test]
async fn the_messages_of_version_1_are_found() {
    let folder = tempfile::tempdir().unwrap();
    succeeded(
        Command::new("tar")
            .args(["--no-same-owner", "-xzf", HOMES, "-C"])
            .arg(folder.path()),
    );
    let offline = Channel::new(tower::service_fn(async |_| {
        Err(Status::unavailable("offline"))
    }));
    let options = Options::home(folder.path().join("bob")).channel(move || offline.clone());
    let (bob, mut searched) = (Client::open(options).await.unwrap(), 0);
    for group in bob.groups().await.unwrap() {
        let listed = bob.messages(group.id, None, 1_000).await.unwrap().messages;
        for message in listed.iter().filter(|it| (1..100).contains(&it.text.len())) {
            let query = message.text.to_uppercase();
            let found = bob.search(None, &query, None, 1_000).await.unwrap();
            assert!(found.messages.contains(message), "{query}");
            searched += 1;
        }
    }
    assert!(searched > 3, "{searched}");
}
