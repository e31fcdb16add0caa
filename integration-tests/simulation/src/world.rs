//! What every part of a run shares: its setting, and the record of what has happened.

use std::{
    ops::{Deref, Range},
    sync::Arc,
};

use parking_lot::Mutex;

pub(crate) use crate::setting::{DAY, Moment, short};
use crate::{
    incidents::{Incidents, Trouble},
    ledger::Ledger,
    setting::Setting,
};

pub(crate) struct World {
    setting: Setting,
    pub(crate) ledger: Mutex<Ledger>,
    pub(crate) incidents: Mutex<Incidents>,
}

/// An incident that lasts until this is dropped.
pub(crate) struct Ongoing(Arc<World>, usize);

impl World {
    pub(crate) fn new(seed: u64) -> Arc<Self> {
        Arc::new(Self {
            setting: Setting::new(seed),
            ledger: Mutex::default(),
            incidents: Mutex::default(),
        })
    }

    pub(crate) fn incident(self: &Arc<Self>, who: &str, trouble: Trouble) -> Ongoing {
        let number = self.incidents.lock().begin(who, trouble, self.moment());
        Ongoing(self.clone(), number)
    }

    /// See [`Incidents::had`].
    pub(crate) fn had(&self, who: &str, trouble: Trouble, span: &Range<Moment>) -> bool {
        self.incidents.lock().had(who, trouble, span)
    }
}

impl Deref for World {
    type Target = Setting;

    fn deref(&self) -> &Setting {
        &self.setting
    }
}

impl Drop for Ongoing {
    fn drop(&mut self) {
        self.0.incidents.lock().end(self.1, self.0.moment());
    }
}
