//! A store that fails when it is told to.

use std::sync::{Arc, Mutex};

use sheaf_sdk::{
    Error,
    testing::{Changes, Order, Row, Store},
};

pub(crate) struct Failing {
    disk: Arc<dyn Store>,
    plan: Mutex<Plan>,
}

#[derive(Default)]
struct Plan {
    /// How many more writes succeed; all of them if absent.
    good_writes: Option<u32>,
    /// Whether the first write that fails has happened all the same.
    lands: bool,
    failed: u32,
}

impl Failing {
    pub(crate) fn new(disk: &Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self {
            disk: disk.clone(),
            plan: Mutex::default(),
        })
    }

    /// Lets `writes` more succeed and fails the rest, of which the first happens if it `lands`.
    pub(crate) fn fail_after(&self, writes: u32, lands: bool) {
        *self.plan.lock().unwrap() = Plan {
            good_writes: Some(writes),
            lands,
            failed: 0,
        };
    }

    pub(crate) fn recover(&self) {
        *self.plan.lock().unwrap() = Plan::default();
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.plan.lock().unwrap().failed > 0
    }
}

impl Store for Failing {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.disk.get(key)
    }

    fn scan(
        &self,
        start: &[u8],
        end: &[u8],
        order: Order,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        self.disk.scan(start, end, order, limit)
    }

    fn write(&self, changes: Changes) -> Result<(), Error> {
        let mut plan = self.plan.lock().unwrap();
        if plan.good_writes != Some(0) {
            plan.good_writes = plan.good_writes.map(|left| left - 1);
            return self.disk.write(changes);
        }
        plan.failed += 1;
        if std::mem::take(&mut plan.lands) {
            self.disk.write(changes).unwrap();
        }
        Err(Error::Storage("the disk is full".into()))
    }
}
