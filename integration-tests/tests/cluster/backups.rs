//! `backup`, `restore` and `check` on PostgreSQL.

use sheaf_load::{
    processes::{complaint, succeeded},
    stage::{agree, found, say},
    steps::{all_read, reconnect, remove, rotate},
};
use tokio::io::AsyncReadExt;

use crate::rig::{POSTGRES, Rig, relay};

/// A hash of each lasting table's rows, but for the realm's, whose key for logins is made anew.
fn contents(rig: &Rig, database: &str) -> String {
    let sql = "
        SELECT tablename, md5(query_to_xml(
            format('SELECT it::text FROM sheaf.%I it ORDER BY 1', tablename), true, false, ''
        )::text)
        FROM (SELECT *, relname AS tablename FROM pg_class) tables
        WHERE relnamespace = 'sheaf'::regnamespace AND relkind = 'r' AND relpersistence = 'p'
            AND tablename NOT IN ('realm', 'migrations', 'challenges', 'blob_pieces')
        ORDER BY 1";
    rig.postgres.sql(database, sql)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_of_a_running_cluster_is_encrypted_and_restores_every_row() {
    let Some(mut rig) = Rig::start() else { return };
    let [alice, bob, carol] = &rig.one_at_each().await;
    let group = found(alice, &[bob, carol]).await;
    let (long, bytes) = (
        "x".repeat(50_000),
        Vec::from_iter((0..3_000_000).map(|it| (it % 251) as u8)),
    );
    say(bob, group, &long).await;
    rotate(bob, group).await;
    let sent = alice.send_attachment(group, "a file", "data.bin", "", &bytes[..]);
    let sent = sent.await.unwrap();
    remove(alice, group, "carol").await;
    agree(&[alice, bob], group).await;
    let paths = ["key", "live", "backup", "journal", "folder"].map(|it| rig.path(it));
    let [key, live, backup, journal, folder] = paths.each_ref().map(|it| it.to_str().unwrap());
    rig.operate(&["backup", live, "--backup-key-file", key]);
    assert!(
        !std::fs::read(live)
            .unwrap()
            .windows(5)
            .any(|it| it == b"alice")
    );
    let sound = rig.operate(&["check"]);
    assert!(
        sound.contains("accounts: 3, groups: 1") && sound.contains("blobs: 1"),
        "{sound}"
    );
    let replace = ["restore", backup, "--backup-key-file", key, "--replace"];
    rig.stop_relays();
    rig.operate(&["backup", backup, "--backup-key-file", key]);
    let before = contents(&rig, "sheaf");
    rig.start_relays();
    let said = complaint(&mut rig.command(&replace));
    assert!(said.contains("stop them all"), "{said}");
    rig.operate(&["account", "suspend", "carol"]);
    rig.operate(&["backup", "--only-journal", journal]);
    rig.stop_relays();

    // Into a folder, and into a new database.
    let mut restore = relay(&["restore", live, "--backup-key-file", key, "--data", folder]);
    assert!(succeeded(restore.args(["--journal", journal])).contains("blobs: 1, problems: 0"));
    let url = rig.postgres.database("new");
    let mut restore = relay(&replace[..4]);
    let said = complaint(restore.env(POSTGRES, &url));
    assert!(said.contains("no journal"), "{said}");
    succeeded(restore.args(["--journal", journal]));
    assert_eq!(contents(&rig, "new"), before);
    assert!(succeeded(relay(&["account", "list"]).env(POSTGRES, &url)).contains("suspended"));

    // Over a damaged one.
    rig.sql("DELETE FROM blob_pieces WHERE start = 0; DELETE FROM entries WHERE seq = 1");
    let found = rig.command(&["check"]).output().unwrap();
    let said = String::from_utf8_lossy(&found.stdout);
    assert!(!found.status.success());
    assert!(
        said.contains("entry 1: it is missing") && said.contains("cannot be read"),
        "{said}"
    );
    let said = complaint(&mut rig.command(&replace[..4]));
    assert!(said.contains("--replace"), "{said}");
    rig.operate(&replace);
    assert_eq!(contents(&rig, "sheaf"), before);
    rig.start_relays();
    assert!(rig.operate(&["account", "list"]).contains("suspended"));
    reconnect(&[alice, bob]).await;
    say(alice, group, "restored").await;
    all_read(&[alice, bob], group, &[&long, "a file", "restored"]).await;
    let (mut file, mut copy) = (
        bob.open_attachment(group, sent.id).await.unwrap(),
        Vec::new(),
    );
    file.read_to_end(&mut copy).await.unwrap();
    assert!(copy == bytes);
}
