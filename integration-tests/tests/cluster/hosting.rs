//! A database as a provider or an administrator hands it over.

use sheaf_load::processes::{complaint, succeeded};
use sheaf_relay::TestPooler;

use crate::{rig::Rig, workload::Workload};

#[tokio::test(flavor = "multi_thread")]
async fn a_role_that_owns_only_its_schemas_works_through_a_transaction_pooler() {
    let Some(mut rig) = Rig::new() else { return };
    rig.sql("CREATE ROLE tenant LOGIN; CREATE SCHEMA sheaf AUTHORIZATION tenant");
    let Some(pooler) = TestPooler::start(&rig.postgres, "tenant", "") else {
        return;
    };
    rig.url = pooler.url("sheaf");
    rig.urls.fill(rig.url.clone());
    let said = complaint(&mut rig.serve(0));
    assert!(said.contains("CREATE SCHEMA sheaf_journal AUTH"), "{said}");

    rig.sql("CREATE SCHEMA sheaf_journal AUTHORIZATION tenant");
    rig.nats.start();
    rig.start_relays();
    let load = Workload::start(&rig).await;
    load.everybody_gets_on().await;
    let backup = rig.path("backup");
    let backup = backup.to_str().unwrap();
    rig.operate(&["backup", "--plain", backup]);
    load.finish().await;
    rig.stop_relays();
    let said = rig.operate(&["restore", "--replace", backup]);
    assert!(said.contains("accounts: 5, groups: 1"), "{said}");
}

#[test]
fn only_a_relay_and_the_command_for_it_migrate_the_schema() {
    let Some(rig) = Rig::new() else { return };
    let mut psql = rig.postgres.program("psql");
    psql.args(["-X", "--set=ON_ERROR_STOP=1", "--file=-", &rig.url]);
    let dump = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/compatibility/v1/postgres.sql"
    );
    succeeded(psql.stdin(std::fs::File::open(dump).unwrap()));
    let version = || rig.sql("SELECT max(version) FROM migrations");
    for command in [
        "invite",
        "account list",
        "report list",
        "check",
        "backup --plain -",
    ] {
        let said = complaint(&mut rig.command(&Vec::from_iter(command.split(' '))));
        assert!(said.contains("sheaf-relay migrate"), "{command}: {said}");
        assert_eq!(version(), "1");
    }
    rig.operate(&["migrate"]);
    assert_eq!(version(), "2");
    assert!(rig.operate(&["account", "list"]).contains("alice"));
    assert!(rig.operate(&["check"]).contains("problems: 0"));
}
