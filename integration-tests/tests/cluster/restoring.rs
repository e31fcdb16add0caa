//! Restoring a cluster's database from a dump.

use sheaf_load::processes::{Service, complaint, invite, succeeded};
use sheaf_sdk::{Client, Options};

use crate::rig::{Rig, relay};

/// Dumps the schema `sheaf`, and gives what restores it.
fn dump(rig: &Rig) -> impl Fn(&Rig) + use<> {
    let file = rig.path("sheaf.sql");
    let mut dump = rig.postgres.program("pg_dump");
    dump.args(["--schema=sheaf", "--no-owner", "--no-unlogged-table-data"]);
    std::fs::write(&file, succeeded(dump.arg(&rig.url))).unwrap();
    move |rig| {
        rig.sql("DROP SCHEMA sheaf CASCADE");
        let mut psql = rig.postgres.program("psql");
        psql.args(["-X", "--single-transaction", "--set=ON_ERROR_STOP=1"]);
        let dump = std::fs::File::open(&file).unwrap();
        succeeded(psql.args(["--file=-", &rig.url]).stdin(dump));
    }
}

/// Each account's status and name.
fn accounts(rig: &Rig) -> Vec<String> {
    let list = rig.operate(&["account", "list"]);
    let lines = list
        .lines()
        .skip(1)
        .map(|it| Vec::from_iter(it.split_whitespace()));
    lines.map(|it| format!("{} {}", it[0], it[3])).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restored_dump_keeps_suspensions_deletions_and_revoked_invites() {
    let Some(mut rig) = Rig::start() else { return };
    let _clients = rig.one_at_each().await;
    let (revoked, open) = (rig.invite(1), rig.invite(2));
    let restore = dump(&rig);
    let register = async |name, invite| Client::register(Options::in_memory(), name, invite).await;
    register("dave", &open)
        .await
        .unwrap()
        .close()
        .await
        .unwrap();
    rig.operate(&["account", "suspend", "bob"]);
    rig.operate(&["account", "delete", "carol", "--yes"]);
    rig.operate(&["account", "delete", "dave", "--yes"]);
    rig.operate(&["invite", "revoke", &revoked]);

    rig.stop_relays();
    restore(&rig);
    rig.start_relays();
    assert_eq!(accounts(&rig), ["active alice", "suspended bob"]);
    for (name, invite, cause) in [("dave", &open, "taken"), ("erin", &revoked, "revoked")] {
        let refusal = register(name, invite).await.err().unwrap().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }

    // As in a new database.
    rig.stop_relays();
    restore(&rig);
    rig.sql("DROP SCHEMA sheaf_journal CASCADE");
    let said = complaint(&mut rig.serve(0));
    assert!(said.contains("no schema sheaf_journal"), "{said}");
    rig.sql("CREATE SCHEMA sheaf_journal");
    assert_eq!(
        accounts(&rig),
        ["active alice", "active bob", "active carol"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_journal_moves_with_its_folder() {
    let Some(mut rig) = Rig::new() else { return };
    rig.nats.start();
    let [old, new, backup] = ["old", "new", "backup"].map(|it| rig.path(it));
    let service = Service::relay(&old, &rig.addresses[0]);
    let bob = Client::register(Options::in_memory(), "bob", &invite(&old, 1)).await;
    bob.unwrap().close().await.unwrap();
    succeeded(
        relay(&["backup", "--plain", "--data"])
            .arg(&old)
            .arg(&backup),
    );
    succeeded(relay(&["account", "suspend", "bob", "--data"]).arg(&old));
    service.stop();

    let mut restore = relay(&["restore", "--journal"]);
    restore.arg(old.join("journal")).arg("--data").arg(&new);
    succeeded(restore.arg(&backup));
    succeeded(rig.command(&["move", "--data"]).arg(&new));
    assert_eq!(accounts(&rig), ["suspended bob"]);
}
