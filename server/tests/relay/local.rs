//! The relay in this process, on a store and a clock that the test controls.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use sheaf_disk::{Batch, Done, Error, KeyRange, Memory, Order, Row, Store};
use sheaf_proto::{Realm, Refusal};
use sheaf_relay::{Limits, Relay};
use tower::{ServiceExt, util::BoxCloneSyncService};

use crate::support::{Answer, Api, Client, now};

/// A store whose next writes end as the test says.
#[derive(Default)]
pub(crate) struct Faulty {
    pub(crate) rows: Memory,
    pub(crate) next: Mutex<VecDeque<Write>>,
    pub(crate) skipped_seconds: AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Write {
    Succeeds,
    Fails,
    FailsButHappens,
}

impl Faulty {
    pub(crate) fn skip(&self, seconds: u64) {
        self.skipped_seconds.fetch_add(seconds, Ordering::Relaxed);
    }
}

impl Store for Faulty {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.rows.get(key)
    }

    fn scan(&self, range: &KeyRange, order: Order, limit: usize) -> Result<Vec<Row>, Error> {
        self.rows.scan(range, order, limit)
    }

    fn submit(&self, batch: Batch, done: Done) {
        let failure = Err(std::io::Error::other("disk full").into());
        done(
            match self.next.lock().pop_front().unwrap_or(Write::Succeeds) {
                Write::Succeeds => self.rows.write(batch),
                Write::Fails => failure,
                Write::FailsButHappens => self.rows.write(batch).and(failure),
            },
        );
    }
}

pub(crate) async fn start(store: &Arc<Faulty>) -> (Relay, Api) {
    let (realm, time) = (Realm::new("test", "mm768").unwrap(), store.clone());
    let clock = Arc::new(move || now() + time.skipped_seconds.load(Ordering::Relaxed));
    let relay = Relay::in_process(
        realm,
        store.clone(),
        Limits::default(),
        clock,
        rand::random(),
    );
    let relay = relay.await.unwrap();
    let service = ServiceExt::<tonic::codegen::http::Request<tonic::body::Body>>::map_err(
        relay.service(),
        |never| match never {},
    );
    let client = Client::new(BoxCloneSyncService::new(service));
    let api = Api::new(client, &relay.invite_token(10)).await;
    (relay, api)
}

#[track_caller]
pub(crate) fn unknown<T: std::fmt::Debug>(answer: Answer<T>) {
    let status = answer.unwrap_err();
    assert_eq!(
        (status.code(), Refusal::from_status(&status)),
        (tonic::Code::Unavailable, None)
    );
}
