//! What every [`Storage`] must do. The same cases run on sled and on a real PostgreSQL.

mod blobs;
mod cluster;
mod directory;
mod logs;
mod reports;
mod writes;

use std::{fmt::Debug, sync::Arc};

use futures_util::future::join_all;
use sheaf_disk::{Disk, Options};
use sheaf_proto::Realm;

use super::{
    Storage, StorageError, Stored,
    kv::{BlobFiles, KeyValue},
};
use crate::support::tasks::Tasks;

type Handle = Arc<dyn Storage>;
/// Two ways to one empty store: on PostgreSQL, two relays.
type Handles = [Handle; 2];

async fn run_all(fresh: impl AsyncFn(usize) -> Handles) {
    let mut number = 0;
    macro_rules! run {
        ($($case:path,)*) => {$(
            println!("{}", stringify!($case));
            number += 1;
            $case(fresh(number).await).await;
        )*};
    }
    run![
        blobs::pieces_read_back_at_any_offset,
        blobs::racing_reservations_keep_within_the_allowance,
        blobs::groups_change_by_one_writer_and_outlast_pieces,
        blobs::deleting_and_expiry_free_the_room,
        blobs::a_copy_has_the_bytes_and_outlasts_its_source,
        directory::a_name_has_one_owner_until_it_is_dropped,
        directory::an_update_is_all_or_nothing,
        directory::listings_go_by_bytes,
        directory::each_head_of_the_log_of_keys_has_one_writer,
        directory::a_package_is_handed_out_once,
        directory::a_revocation_is_listed_until_it_is_announced,
        logs::an_append_on_an_old_head_writes_nothing,
        logs::every_epochs_state_can_be_read_until_it_is_forgotten,
        logs::a_removal_ends_one_membership_and_deletes_the_key,
        logs::a_renewal_replaces_its_siblings_and_lasts_as_long_as_its_commit,
        logs::pages_are_bounded_and_skip_nothing,
        logs::retention_leaves_one_entry_per_run_and_every_chain,
        logs::ciphertexts_can_outlast_messages,
        logs::racing_passes_free_each_byte_once,
        logs::every_log_is_listed_once,
        reports::racing_reports_are_stored_once_and_within_the_limits,
        writes::racing_appends_have_one_winner,
        writes::a_commit_fails_whole_if_a_device_has_changed,
        writes::requests_stay_open_until_a_commit_closes_them,
    ];
}

#[tokio::test(flavor = "multi_thread")]
async fn sled_passes() {
    let (folder, tasks) = (tempfile::tempdir().unwrap(), Tasks::default());
    let realm = Realm::new("test", "mm768").unwrap();
    run_all(async |number| {
        let [store, blobs] =
            ["store", "blobs"].map(|it| folder.path().join(format!("{it}{number}")));
        std::fs::create_dir(&blobs).unwrap();
        let disk = Arc::new(Disk::open(&store, Options::default()).unwrap());
        let mut storage = KeyValue::open(disk, &realm, tasks.threads(4))
            .await
            .unwrap();
        storage.files = Some(BlobFiles::new(blobs, tasks.threads(4)));
        let storage: Handle = Arc::new(storage);
        [storage.clone(), storage]
    })
    .await;
}

/// Makes eight writes at once, through both handles, and gives the number of the only winner.
async fn race(handles: &Handles, write: impl AsyncFn(&Handle, u8) -> Stored<()>) -> u8 {
    let racers = (0..8).map(|number| write(&handles[usize::from(number % 2)], number));
    let mut outcomes = join_all(racers).await;
    let winner = outcomes.iter().position(Result::is_ok).expect("one wins");
    outcomes.remove(winner).unwrap();
    outcomes.into_iter().for_each(conflicts);
    winner as u8
}

#[track_caller]
fn conflicts<T: Debug>(outcome: Stored<T>) {
    assert!(
        matches!(outcome, Err(StorageError::Conflict)),
        "{outcome:?}"
    );
}
