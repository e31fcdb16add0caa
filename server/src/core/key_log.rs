//! The log of keys, and the key that signs it.

use sheaf_crypto::{Secret, suite::Signer};
use sheaf_proto::Realm;
use tokio::sync::Mutex;

use crate::storage::Chain;

pub(crate) struct KeyLog {
    pub(crate) signer: Box<dyn Signer>,
    pub(crate) chain: Mutex<Chain>,
}

impl KeyLog {
    pub(crate) fn new(realm: &Realm, seed: &Secret) -> Self {
        Self {
            signer: realm.suite().signatures().signer(seed),
            chain: Mutex::default(),
        }
    }
}
