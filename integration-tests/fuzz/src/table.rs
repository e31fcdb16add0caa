//! One group, with every member's state machine and the relay's part played in step.

use std::{collections::BTreeMap, sync::LazyLock};

use prost::Message;
use rand::{SeedableRng, rngs::StdRng};
use sheaf_crypto::{Secret, kdf, suite::Signer};
use sheaf_proto::{
    Certificate, Draft, Hash, KeyKind, Leaf, NoticeKind, Position, PublicState, Realm, Renewers,
    Revocation, Routing, header_message,
    wire::{self, operation::Kind},
};
use sheaf_sdk::testing::{
    CommitError, Group, Identity, PackageSecrets, Proposal, PublicKeys, VerifiedWelcome,
};

/// Two children to a node give a deep tree with few members.
pub(crate) const CHILDREN: u32 = 2;
pub(crate) const NOW: u64 = 1_800_000_000;
pub(crate) const DEVICES: usize = 6;

pub(crate) static REALM: LazyLock<Realm> = LazyLock::new(|| {
    Realm::new("fuzz.test", "mm768")
        .unwrap()
        .with_children(CHILDREN)
});

/// The last is a second device of the first one's account.
pub(crate) static CAST: LazyLock<[Identity; DEVICES]> = LazyLock::new(|| {
    std::array::from_fn(|device| {
        let name = format!("member-{}", device % (DEVICES - 1))
            .parse()
            .unwrap();
        let signer = REALM.suite().signatures().signer(&secret(100 + device));
        let certificate =
            Certificate::issue(&REALM, &name, &*account_key(device), signer.public_key());
        Identity {
            realm: REALM.clone(),
            certificate,
            signer,
        }
    })
});

/// Devices 0 to 3, with blank and set nodes, an unmerged leaf, and leaves of both kinds.
pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::found();
    for (committer, joiner) in [(0, Some(1)), (0, Some(2)), (2, None), (0, Some(3))] {
        let adds = Vec::from_iter(joiner.map(|device| table.package(device)));
        let commit = table.commit(
            committer,
            &Proposal {
                adds,
                ..Proposal::default()
            },
        );
        assert!(table.deliver(&commit.unwrap(), None));
    }
    table
});

#[derive(Clone)]
pub(crate) struct Table {
    /// The relay's copy.
    pub(crate) state: PublicState,
    /// The header that led to it.
    pub(crate) header: wire::Header,
    /// By device, while it is a member.
    pub(crate) machines: [Option<Group>; DEVICES],
    keys: BTreeMap<Hash, Vec<u8>>,
    packages: BTreeMap<Hash, PackageSecrets>,
    /// The latest renewal's ciphertext at each lowest node.
    renewals: BTreeMap<Position, (Routing, Vec<u8>)>,
    draws: u64,
}

impl Table {
    pub(crate) fn rng(&mut self) -> StdRng {
        self.draws += 1;
        StdRng::seed_from_u64(self.draws)
    }

    pub(crate) fn package(&mut self, device: usize) -> wire::KeyBundle {
        let (secrets, bundle) =
            PackageSecrets::generate(&CAST[device], NOW + 1_000, false, &mut self.rng());
        self.packages
            .insert(REALM.key_hash(KeyKind::Tree, &bundle.leaf_key), secrets);
        bundle
    }

    pub(crate) fn leaf(&self, device: usize) -> Option<&Leaf> {
        let certificate = &CAST[device].certificate;
        self.state
            .find_device(certificate.account(), certificate.device())
    }

    pub(crate) fn notice(&self, kind: NoticeKind, device: usize) -> Option<wire::Request> {
        Some(kind.sign(&self.state, self.leaf(device)?, &*CAST[device].signer))
    }

    /// The operation of this number on `device`, which may or may not be allowed.
    pub(crate) fn proposal(&mut self, number: u8, device: usize) -> Proposal {
        let (mut proposal, account) = (
            Proposal::default(),
            CAST[device].certificate.account().to_vec(),
        );
        let kind = match number % 10 {
            0 => None,
            1 => {
                return Proposal {
                    repair: true,
                    ..proposal
                };
            }
            2 | 3 => {
                return Proposal {
                    adds: vec![self.package(device)],
                    ..proposal
                };
            }
            4 => Some(Kind::Remove(account)),
            5 => match self
                .notice(NoticeKind::Leave, device)
                .and_then(|it| it.kind)
            {
                Some(wire::request::Kind::Leave(notice)) => Some(Kind::Leave(notice)),
                _ => None,
            },
            6 => Some(Kind::Revoke(revocation(device))),
            7 => Some(Kind::Promote(account)),
            8 => Some(Kind::Demote(account)),
            _ => Some(Kind::Policy(wire::Policy {
                anyone_may_add: device.is_multiple_of(2),
            })),
        };
        proposal
            .operations
            .extend(kind.map(|kind| wire::Operation { kind: Some(kind) }));
        proposal
    }

    /// `None` if the device is no member, or its machine finds the proposal invalid.
    pub(crate) fn commit(&mut self, device: usize, proposal: &Proposal) -> Option<wire::Commit> {
        self.make(device, |machine, keys, rng| {
            machine.commit(&CAST[device], proposal, keys, NOW, rng)
        })
    }

    /// The same for a renewal.
    pub(crate) fn renewal(&mut self, device: usize) -> Option<wire::RenewalSubmission> {
        self.make(device, |machine, keys, rng| {
            machine.renew(&CAST[device], keys, NOW, rng)
        })
    }

    fn make<T>(
        &mut self,
        device: usize,
        make: impl Fn(&mut Group, &PublicKeys, &mut StdRng) -> Result<T, CommitError>,
    ) -> Option<T> {
        let (mut rng, mut keys) = (self.rng(), PublicKeys::default());
        let machine = self.machines[device].as_mut()?;
        loop {
            let needed = match make(machine, &keys, &mut rng) {
                Ok(made) => return Some(made),
                Err(CommitError::NeedKeys(needed)) => needed,
                Err(CommitError::Invalid(_)) => return None,
                Err(error) => panic!("checked keys can be encrypted to: {error}"),
            };
            let fetched = wire::FetchKeysResponse {
                keys: needed
                    .tree
                    .iter()
                    .map(|(_, hash)| self.keys[hash].clone())
                    .collect(),
                repair_key: self.keys[self.state.tag()].clone(),
            };
            keys.supply(&REALM, &needed, fetched).unwrap();
        }
    }

    /// Signs any core as the member that it names, with the leaf signature and the state hash that it
    /// needs where it has any. The tag is of no epoch, and [`unrelated_repair_key`] matches it.
    pub(crate) fn sign_core(&self, bytes: &[u8]) -> wire::Header {
        let mut core = wire::Core::decode(bytes).unwrap_or_default();
        let sender =
            (0..DEVICES).find(|&it| self.leaf(it).is_some_and(|it| it.index() == core.sender));
        let me = &CAST[sender.unwrap_or(0)];
        let tag = REALM
            .key_hash(KeyKind::Repair, &unrelated_repair_key())
            .to_vec();
        let mut header = wire::Header {
            core: bytes.to_vec(),
            tag,
            ..wire::Header::default()
        };
        if let Ok(mut draft) = Draft::new(&self.state, &core) {
            if let Some(wire::Path {
                key_hashes,
                leaf_signature,
                features,
            }) = &mut core.path
            {
                let sign = |message: &[u8]| {
                    *leaf_signature = me.signer.sign(message);
                    leaf_signature.clone()
                };
                if draft
                    .set_path(key_hashes.as_chunks().0, *features, sign)
                    .is_ok()
                {
                    header.core = core.encode_to_vec();
                }
            }
            header.state_hash = draft
                .hashes(&header.core)
                .map_or(vec![], |it| it.0.to_vec());
        }
        header.signature = me
            .signer
            .sign(&header_message(&REALM, &me.certificate, &header));
        header
    }

    /// Whether the header is valid. If so, its result passes a joiner's checks; if not, every member
    /// refuses it for the same reason and stays as it was.
    pub(crate) fn judge(&self, header: &wire::Header) -> bool {
        match self.state.verify(header) {
            Ok(verified) => {
                let state = verified.state();
                let (joined, _) =
                    PublicState::verify_for_joiner(&REALM, state.parts(), header).unwrap();
                assert_eq!(joined.context(), state.context());
                true
            }
            Err(violation) => {
                for before in self.machines.iter().flatten() {
                    let mut after = before.clone();
                    assert_eq!(
                        after.receive_commit(header, &[], &[]).unwrap_err(),
                        violation
                    );
                    assert!(after.changed_rows(Some(before)).is_empty());
                }
                false
            }
        }
    }

    /// Logs the commit if the relay would, and has everybody follow it. `victim` gets no share.
    pub(crate) fn deliver(&mut self, commit: &wire::Commit, victim: Option<usize>) -> bool {
        let (header, body) = (
            commit.header.as_ref().unwrap(),
            commit.body.as_ref().unwrap(),
        );
        let verified = self
            .judge(header)
            .then(|| self.state.verify(header).unwrap());
        let Some((Ok(routing), verified)) = verified.map(|it| (it.check_body(body), it)) else {
            return false;
        };
        (self.state, self.header) = (verified.state().clone(), header.clone());
        self.keep_keys(body);
        for device in 0..DEVICES {
            self.machines[device] = self.follow(
                device,
                (&routing, &verified.renewers()),
                body,
                victim != Some(device),
            );
        }
        let machines = || self.machines.iter().flatten();
        assert_eq!(machines().count(), self.state.tree().size() as usize);
        assert!(machines().all(|it| it.public().context() == self.state.context()));
        let authenticators = Vec::from_iter(machines().filter_map(Group::authenticator));
        assert!(authenticators.iter().all(|it| *it == authenticators[0]));
        true
    }

    /// Logs the renewal if the relay would. Every member must give the relay's verdict on its header.
    pub(crate) fn deliver_renewal(&mut self, renewal: wire::RenewalSubmission) -> Option<()> {
        let (header, body) = (renewal.header?, renewal.body?);
        let (verdict, mut machines) = (self.state.verify_renewal(&header), self.machines.clone());
        for machine in machines.iter_mut().flatten() {
            assert_eq!(
                machine.receive_renewal(&header).err(),
                verdict.clone().err()
            );
        }
        let renewed = verdict.ok()?;
        let routing = renewed.check_body(&body).ok()?;
        (self.state, self.machines) = (renewed.state().clone(), machines);
        for key in body.path_keys {
            self.keys.insert(REALM.key_hash(KeyKind::Tree, &key), key);
        }
        self.renewals.insert(
            Renewers::lowest_node(&REALM, header.sender),
            (routing, body.ciphertext),
        );
        Some(())
    }

    fn follow(
        &self,
        device: usize,
        (routing, renewers): (&Routing, &Renewers),
        body: &wire::Body,
        served: bool,
    ) -> Option<Group> {
        let served = |share: Option<Vec<u8>>| share.filter(|_| served).unwrap_or_default();
        if let Some(mut machine) = self.machines[device].clone() {
            let share = served(routing.share(&REALM, &body.ciphertext, machine.leaf_index()));
            let renewed = |setter| {
                let (routing, ciphertext) = &self.renewals[&Renewers::lowest_node(&REALM, setter)];
                served(routing.share(&REALM, ciphertext, machine.leaf_index()))
            };
            let shares = Vec::from_iter(
                renewers
                    .above(&REALM, machine.leaf_index())
                    .into_iter()
                    .map(renewed),
            );
            if !machine
                .receive_commit(&self.header, &share, &shares)
                .unwrap()
                .removed
            {
                return Some(machine);
            }
            assert!(!machine.is_open());
        }
        let share =
            served(routing.welcome_share(&REALM, &body.welcome, self.leaf(device)?.index()));
        let welcome =
            VerifiedWelcome::new(&CAST[device], self.state.parts().collect(), &self.header);
        let welcome = welcome.unwrap();
        let package = self.packages.get(welcome.package());
        Some(welcome.join(package, &share).group)
    }

    fn found() -> Self {
        let (machine, commit) = founding();
        let mut table = Self {
            state: machine.public().clone(),
            header: commit.header.unwrap(),
            machines: Default::default(),
            keys: BTreeMap::new(),
            packages: BTreeMap::new(),
            renewals: BTreeMap::new(),
            draws: 0,
        };
        table.machines[0] = Some(machine);
        table.keep_keys(&commit.body.unwrap());
        table
    }

    fn keep_keys(&mut self, body: &wire::Body) {
        let tree = body
            .path_keys
            .iter()
            .chain(&body.added_keys)
            .map(|key| (KeyKind::Tree, key));
        for (kind, key) in tree.chain([(KeyKind::Repair, &body.repair_key)]) {
            self.keys.insert(REALM.key_hash(kind, key), key.clone());
        }
    }
}

pub(crate) fn founding() -> (Group, wire::Commit) {
    let (origin, predecessor) = (vec![1; 16], vec![2; 16]);
    let founding = wire::Founding {
        lineage: Some(wire::Lineage {
            origin,
            generation: 2,
            predecessor,
            epoch: 9,
        }),
        revoked: vec![vec![3; 32]],
        ..wire::Founding::default()
    };
    Group::found(
        &CAST[0],
        [4; 16].into(),
        founding,
        NOW,
        &mut StdRng::seed_from_u64(0),
    )
    .unwrap()
}

pub(crate) fn revocation(device: usize) -> wire::Revocation {
    let key = CAST[device].signer.public_key();
    Revocation::issue(&REALM, &*account_key(device), key)
        .as_wire()
        .clone()
}

pub(crate) fn unrelated_repair_key() -> Vec<u8> {
    REALM.scheme(KeyKind::Repair).public_key(&secret(200))
}

pub(crate) fn secret(number: usize) -> Secret {
    kdf(&(number as u64).to_be_bytes(), "fuzz", &[])
}

fn account_key(device: usize) -> Box<dyn Signer> {
    REALM
        .suite()
        .signatures()
        .signer(&secret(device % (DEVICES - 1)))
}
