//! A test for each validation rule but those on welcomes and entries, which the SDK applies. The
//! members here hold no group secret: they sign whatever a test asks for, as a hostile member would.

mod additions;
mod bodies;
mod capacity;
mod commits;
mod evidence;
mod features;
mod identities;
mod key_log;
mod links;
mod renewals;
mod states;

use prost::Message;
use sheaf_crypto::{Secret, suite::Signer};

use crate::{
    wire::{self, operation::Kind},
    *,
};

const NOW: u64 = 1_800_000_000;
/// Every leaf here claims additions that this release does not know, and must be carried all the same.
const LATER_FEATURES: u64 = FEATURES | 1 << 40;

struct Person {
    account: Box<dyn Signer>,
    device: Box<dyn Signer>,
    certificate: Certificate,
}

fn secret() -> Secret {
    Secret::random(&mut rand::rng())
}

fn realm(children: u32) -> Realm {
    testing::realm("test").with_children(children)
}

impl Person {
    fn new(name: &str) -> Self {
        Self::with_keys(name, &secret(), &secret())
    }

    fn with_keys(name: &str, account: &Secret, device: &Secret) -> Self {
        let realm = realm(2);
        let [account, device] = [account, device].map(|it| realm.suite().signatures().signer(it));
        let name = name.parse().unwrap();
        let certificate = Certificate::issue(&realm, &name, &*account, device.public_key());
        Self {
            account,
            device,
            certificate,
        }
    }

    fn id(&self) -> Vec<u8> {
        self.certificate.account().to_vec()
    }

    fn bundle(&self, keys: [Vec<u8>; 2], expires: u64) -> wire::KeyBundle {
        KeyPackage::issue(
            &realm(2),
            &self.certificate,
            &*self.device,
            keys,
            expires,
            false,
        )
    }

    /// With keys that only their hashes will be asked of.
    fn package(&self, expires: u64) -> wire::KeyPackage {
        self.bundle([(); 2].map(|()| secret().expose().to_vec()), expires)
            .package
            .unwrap()
    }

    fn add(&self) -> Kind {
        Kind::Add(self.package(NOW + 1_000))
    }

    fn revoke(&self) -> Kind {
        let revocation = Revocation::issue(&realm(2), &*self.account, self.device.public_key());
        Kind::Revoke(revocation.as_wire().clone())
    }

    fn leaf<'a>(&self, state: &'a PublicState) -> &'a Leaf {
        state
            .find_device(self.certificate.account(), self.certificate.device())
            .unwrap()
    }

    fn leave(&self, state: &PublicState) -> Kind {
        let request = NoticeKind::Leave.sign(state, self.leaf(state), &*self.device);
        Request::verify(state, &request)
            .unwrap()
            .operation(state)
            .unwrap()
            .kind
            .unwrap()
    }

    fn core(&self, state: &PublicState, operations: Vec<Kind>) -> wire::Core {
        wire::Core {
            group: state.group().to_vec(),
            epoch: state.epoch() + 1,
            time: state.time(),
            sender: self.leaf(state).index(),
            renewals: state.renewals(),
            operations: operations
                .into_iter()
                .map(|it| wire::Operation { kind: Some(it) })
                .collect(),
            ..Default::default()
        }
    }

    /// Gives `core` a path with these key hashes, or made-up ones, if it needs one.
    fn complete(
        &self,
        mut draft: Draft,
        mut core: wire::Core,
        keys: Option<Vec<Hash>>,
    ) -> wire::Header {
        if draft.needs_path() {
            let random = || {
                (0..draft.tree().depth())
                    .map(|_| *secret().expose())
                    .collect()
            };
            let keys = keys.unwrap_or_else(random);
            let leaf = draft
                .set_path(&keys, LATER_FEATURES, |message| self.device.sign(message))
                .unwrap();
            core.path = Some(wire::Path {
                key_hashes: keys.concat(),
                leaf_signature: leaf.signature,
                features: LATER_FEATURES,
            });
        }
        self.sign(
            &core,
            draft.hashes(&core.encode_to_vec()).unwrap().0,
            [0; 32],
        )
    }

    fn sign(&self, core: &wire::Core, state_hash: Hash, tag: Hash) -> wire::Header {
        let (core, state_hash) = (core.encode_to_vec(), state_hash.to_vec());
        let mut header = wire::Header {
            core,
            state_hash,
            tag: tag.to_vec(),
            signature: vec![],
        };
        header.signature = self
            .device
            .sign(&header_message(&realm(2), &self.certificate, &header));
        header
    }

    fn header(&self, state: &PublicState, operations: Vec<Kind>) -> wire::Header {
        let core = self.core(state, operations);
        self.complete(Draft::new(state, &core).unwrap(), core, None)
    }

    fn commit(&self, state: &PublicState, operations: Vec<Kind>) -> PublicState {
        state
            .verify(&self.header(state, operations))
            .unwrap()
            .state()
            .clone()
    }

    fn commit_with(&self, state: &PublicState, change: impl FnOnce(&mut wire::Core)) -> Verified {
        let mut core = self.core(state, vec![]);
        change(&mut core);
        let header = self.complete(Draft::new(state, &core).unwrap(), core, None);
        state.verify(&header).unwrap()
    }

    fn founding_core(&self) -> wire::Core {
        let founder = Some(self.certificate.as_wire().clone());
        let founding = Some(wire::Founding {
            founder,
            ..Default::default()
        });
        wire::Core {
            group: secret().expose()[..16].to_vec(),
            time: NOW,
            founding,
            ..Default::default()
        }
    }

    /// What receivers say to an update of this member's that `change` has been made to.
    fn refusal(&self, state: &PublicState, change: impl FnOnce(&mut wire::Core)) -> Violation {
        let honest = self.header(state, vec![]);
        let mut core = wire::Core::decode(&*honest.core).unwrap();
        change(&mut core);
        let header = self.sign(&core, fixed(&honest.state_hash, "").unwrap(), [0; 32]);
        state.verify(&header).unwrap_err()
    }

    fn refused(&self, state: &PublicState, operations: Vec<Kind>) -> Violation {
        self.refusal(state, |core| *core = self.core(state, operations))
    }
}

/// A group that the first person has founded and added the others to.
fn group(children: u32, size: usize) -> (Vec<Person>, PublicState) {
    let people: Vec<_> = (0..size)
        .map(|index| Person::new(&format!("member-{index:04}")))
        .collect();
    let (realm, core) = (realm(children), people[0].founding_core());
    let header = people[0].complete(Draft::founding(&realm, &core).unwrap(), core, None);
    let state = Verified::founding(&realm, &header).unwrap().state().clone();
    let state = people[0].commit(&state, people[1..].iter().map(Person::add).collect());
    (people, state)
}
