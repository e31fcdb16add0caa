//! What a relay keeps of a group over the years, on a clock that the test sets.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::SystemTime,
};

use sheaf_disk::{Disk, KeyRange, Order, Store};
use sheaf_load::{
    stage::{found, say},
    steps::{add, reconnect, remove},
};
use sheaf_proto::{Invite, Realm};
use sheaf_relay::{Limits, Relay};
use sheaf_sdk::{Client, Options, testing::Channel};
use tempfile::TempDir;
use tower::ServiceExt;

const WEEK: u64 = 7 * 24 * 60 * 60;
/// The first bytes of the keys of entries, hashes, headers, ciphertexts and states.
const TABLES: [u8; 5] = [13, 15, 16, 17, 18];

struct Years {
    now: Arc<AtomicU64>,
    relay: Relay,
    disk: Arc<Disk>,
    folder: TempDir,
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a measurement"]
async fn churn() {
    let (years, mut members) = (Years::start().await, VecDeque::new());
    let admin = years.register("admin").await;
    for number in 1..10 {
        members.push_back(years.register(&format!("first{number}")).await);
    }
    let group = found(&admin, &Vec::from_iter(&members)).await;
    println!("week, epoch; kB of entries, hashes, headers, ciphertexts, states; all rows; file");
    for week in 1..=104 {
        years.now.fetch_add(WEEK + 60, SeqCst);
        reconnect(&Vec::from_iter(members.iter().chain([&admin]))).await;
        if week % 4 == 0 {
            let (leaver, name) = (members.pop_front().unwrap(), format!("later{week}"));
            remove(&admin, group, &leaver.profile().name).await;
            leaver.close().await.unwrap();
            members.push_back(years.register(&name).await);
            add(&admin, group, &[name]).await;
            reconnect(&[members.back().unwrap()]).await;
        }
        for member in members.iter().cycle().take(50) {
            say(member, group, &"x".repeat(100)).await;
        }
        years.relay.expire().await;
        if week % 26 == 0 {
            let (epoch, all) = (admin.group(group).await.unwrap().epoch, years.bytes(&[]));
            let tables = TABLES.map(|it| years.bytes(&[it]) / 1000);
            let file = years.folder.path().join("db").metadata().unwrap().len();
            println!(
                "{week}, {epoch}; {tables:?}; {}; {}",
                all / 1000,
                file / 1000
            );
        }
    }
}

impl Years {
    async fn start() -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let (now, folder) = (Arc::new(AtomicU64::new(now)), tempfile::tempdir().unwrap());
        let disk = Arc::new(Disk::open(folder.path(), sheaf_disk::Options::default()).unwrap());
        let (realm, time) = (Realm::new("years", "mm768").unwrap(), now.clone());
        let clock = Arc::new(move || time.load(SeqCst));
        let relay = Relay::in_process(realm, disk.clone(), Limits::default(), clock, 1);
        let relay = relay.await.unwrap();
        Self {
            now,
            relay,
            disk,
            folder,
        }
    }

    async fn register(&self, name: &str) -> Client {
        let (now, relay) = (self.now.clone(), self.relay.clone());
        let home = Options::in_memory().clock(move || now.load(SeqCst));
        let home = home.channel(move || {
            Channel::new(ServiceExt::<http::Request<tonic::body::Body>>::map_err(
                relay.service(),
                |it| -> tonic::Status { match it {} },
            ))
        });
        let invite = Invite::new(
            vec!["relay.invalid:1".into()],
            self.relay.invite_token(1),
            None,
        );
        let client = Client::register(home, name, &invite.unwrap().to_string()).await;
        client.unwrap()
    }

    /// The bytes of the keys and values with this prefix.
    fn bytes(&self, prefix: &[u8]) -> usize {
        let rows = self
            .disk
            .scan(&KeyRange::prefix(prefix), Order::Ascending, usize::MAX);
        rows.unwrap()
            .iter()
            .map(|(key, value)| key.len() + value.len())
            .sum()
    }
}
