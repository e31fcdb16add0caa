//! The state machine among honest and hostile members, with a relay that is a few lines of code.

mod attacks;
mod messages;
mod random;
mod renewals;

use std::collections::BTreeMap;

use rand::{SeedableRng, rngs::StdRng};
use sheaf_crypto::Secret;
use sheaf_crypto::suite::Signer;
use sheaf_proto::{
    Certificate, KeyKind, Position, PublicState, RENEWALS, Realm, Renewed, Renewers, Routing,
    Verified,
    wire::{self, operation::Kind},
};

use super::*;

const NOW: u64 = 1_800_000_000;

struct Member {
    me: Identity,
    account: Box<dyn Signer>,
    group: Group,
}

/// Somebody who has published a key package.
struct Guest {
    me: Identity,
    account: Box<dyn Signer>,
    secrets: PackageSecrets,
    bundle: wire::KeyBundle,
}

/// A commit that the relay has checked.
struct Accepted {
    header: wire::Header,
    body: wire::Body,
    verified: Verified,
    routing: Routing,
}

struct Room {
    rng: StdRng,
    members: Vec<Member>,
    removed: Vec<Member>,
    state: PublicState,
    keys: BTreeMap<Position, Vec<u8>>,
    repair_key: Vec<u8>,
    /// The latest renewal's ciphertext at each lowest node.
    renewals: BTreeMap<Position, (Routing, Vec<u8>)>,
}

impl Guest {
    fn new(realm: &Realm, rng: &mut StdRng) -> Self {
        let [account, signer] =
            [(); 2].map(|()| realm.suite().signatures().signer(&Secret::random(rng)));
        let certificate = Certificate::issue(
            realm,
            &"member".parse().unwrap(),
            &*account,
            signer.public_key(),
        );
        let me = Identity {
            realm: realm.clone(),
            certificate,
            signer,
        };
        let (secrets, bundle) = PackageSecrets::generate(&me, NOW + 1, false, rng);
        Self {
            me,
            account,
            secrets,
            bundle,
        }
    }
}

impl Accepted {
    fn new(verified: Verified, commit: wire::Commit) -> Self {
        let (header, body) = (commit.header.unwrap(), commit.body.unwrap());
        Self {
            routing: verified.check_body(&body).unwrap(),
            header,
            body,
            verified,
        }
    }

    fn share(&self, leaf: u32) -> Vec<u8> {
        let realm = self.verified.state().realm();
        self.routing
            .share(realm, &self.body.ciphertext, leaf)
            .unwrap_or_default()
    }

    fn welcome_share(&self, guest: &Guest) -> Vec<u8> {
        let (state, certificate) = (self.verified.state(), &guest.me.certificate);
        let leaf = state
            .find_device(certificate.account(), certificate.device())
            .unwrap();
        self.routing
            .welcome_share(state.realm(), &self.body.welcome, leaf.index())
            .unwrap()
    }

    fn verify_welcome(&self, me: &Identity) -> Result<VerifiedWelcome, sheaf_proto::Violation> {
        VerifiedWelcome::new(me, self.verified.state().parts().collect(), &self.header)
    }
}

impl Room {
    fn new(children: u32, size: usize, seed: u64) -> Self {
        let realm = sheaf_proto::testing::realm("test").with_children(children);
        let mut rng = StdRng::seed_from_u64(seed);
        let Guest { me, account, .. } = Guest::new(&realm, &mut rng);
        let (group, commit) =
            Group::found(&me, [1; 16].into(), Default::default(), NOW, &mut rng).unwrap();
        let verified = Verified::founding(&realm, commit.header.as_ref().unwrap()).unwrap();
        let mut room = Self {
            rng,
            state: group.public().clone(),
            members: vec![Member { me, account, group }],
            removed: Vec::new(),
            keys: BTreeMap::new(),
            repair_key: Vec::new(),
            renewals: BTreeMap::new(),
        };
        room.store(&Accepted::new(verified, commit));
        let guests = room.guests(size - 1);
        room.run(0, vec![], guests);
        room
    }

    fn guests(&mut self, count: usize) -> Vec<Guest> {
        (0..count)
            .map(|_| Guest::new(self.state.realm(), &mut self.rng))
            .collect()
    }

    /// Lets a member make a commit, which the relay checks and does not append yet.
    fn make(&mut self, by: usize, operations: Vec<Kind>, guests: &[Guest]) -> Accepted {
        let proposal = Proposal {
            operations: operations
                .into_iter()
                .map(|it| wire::Operation { kind: Some(it) })
                .collect(),
            adds: guests.iter().map(|guest| guest.bundle.clone()).collect(),
            profile: Some(wire::Profile {
                title: "title".into(),
                ..wire::Profile::default()
            }),
            features: RENEWALS & !self.state.features(),
            ..Proposal::default()
        };
        let commit = self.with_keys(by, |member, keys, rng| {
            member.group.commit(&member.me, &proposal, keys, NOW, rng)
        });
        Accepted::new(
            self.state.verify(commit.header.as_ref().unwrap()).unwrap(),
            commit,
        )
    }

    /// Gives a member the keys that it asks for until it has made something.
    fn with_keys<T>(
        &mut self,
        by: usize,
        make: impl Fn(&mut Member, &PublicKeys, &mut StdRng) -> Result<T, CommitError>,
    ) -> T {
        let mut keys = PublicKeys::default();
        loop {
            let needed = match make(&mut self.members[by], &keys, &mut self.rng) {
                Err(CommitError::NeedKeys(needed)) => needed,
                made => return made.unwrap(),
            };
            let fetched = wire::FetchKeysResponse {
                keys: needed
                    .tree
                    .iter()
                    .map(|(at, _)| self.keys[at].clone())
                    .collect(),
                repair_key: self.repair_key.clone(),
            };
            keys.supply(self.state.realm(), &needed, fetched).unwrap();
        }
    }

    fn make_renewal(&mut self, by: usize) -> (wire::Renewal, wire::RenewalBody) {
        let made = self.with_keys(by, |member, keys, rng| {
            member.group.renew(&member.me, keys, NOW, rng)
        });
        (made.header.unwrap(), made.body.unwrap())
    }

    fn append_renewal(&mut self, header: &wire::Renewal, body: wire::RenewalBody) -> Renewed {
        let renewed = self.state.verify_renewal(header).unwrap();
        let routing = renewed.check_body(&body).unwrap();
        self.state = renewed.state().clone();
        self.keys
            .extend(renewed.new_keys(&body).map(|(at, key)| (at, key.to_vec())));
        let node = Renewers::lowest_node(self.state.realm(), header.sender);
        self.renewals.insert(node, (routing, body.ciphertext));
        for member in &mut self.members {
            assert_ne!(
                member.group.receive_renewal(header).unwrap(),
                Author::Duplicate
            );
        }
        renewed
    }

    fn renew(&mut self, by: usize) {
        let (header, body) = self.make_renewal(by);
        self.append_renewal(&header, body);
    }

    /// A renewal that nobody can open.
    fn bad_renewal(&mut self, by: usize) {
        let (header, mut body) = self.make_renewal(by);
        body.ciphertext.fill(1);
        self.append_renewal(&header, body);
    }

    fn renewal_shares(&self, commit: &Accepted, leaf: u32) -> Vec<Vec<u8>> {
        let realm = self.state.realm();
        let share = |setter| {
            let (routing, ciphertext) = &self.renewals[&Renewers::lowest_node(realm, setter)];
            routing.share(realm, ciphertext, leaf).unwrap()
        };
        commit
            .verified
            .renewers()
            .above(realm, leaf)
            .into_iter()
            .map(share)
            .collect()
    }

    fn store(&mut self, commit: &Accepted) {
        self.state = commit.verified.state().clone();
        self.keys.extend(
            commit
                .verified
                .new_keys(&commit.body)
                .map(|(at, key)| (at, key.to_vec())),
        );
        self.repair_key = commit.body.repair_key.clone();
    }

    /// Appends a commit and delivers it. The members in `victims` get a damaged share.
    fn append(&mut self, commit: &Accepted, guests: Vec<Guest>, victims: &[usize]) {
        self.store(commit);
        for (index, mut member) in std::mem::take(&mut self.members).into_iter().enumerate() {
            let mut share = commit.share(member.group.leaf);
            share.truncate(if victims.contains(&index) {
                100
            } else {
                usize::MAX
            });
            let shares = self.renewal_shares(commit, member.group.leaf);
            let applied = member
                .group
                .receive_commit(&commit.header, &share, &shares)
                .unwrap();
            assert_ne!(applied.author, Author::Duplicate);
            if applied.removed {
                &mut self.removed
            } else {
                &mut self.members
            }
            .push(member);
        }
        for guest in guests {
            let welcome = commit.verify_welcome(&guest.me).unwrap();
            let joined = welcome.join(Some(&guest.secrets), &commit.welcome_share(&guest));
            assert_eq!(joined.profile.unwrap().title, "title");
            self.members.push(Member {
                me: guest.me,
                account: guest.account,
                group: joined.group,
            });
        }
    }

    fn run(&mut self, by: usize, operations: Vec<Kind>, guests: Vec<Guest>) -> Accepted {
        let commit = self.make(by, operations, &guests);
        self.append(&commit, guests, &[]);
        commit
    }

    /// An update that the members in `victims` cannot open.
    fn bad_update(&mut self, by: usize, victims: &[usize]) {
        let commit = self.make(by, vec![], &[]);
        self.append(&commit, vec![], victims);
    }

    fn removal(&self, member: usize) -> Kind {
        Kind::Remove(self.members[member].me.certificate.account().to_vec())
    }

    fn seal(&mut self, by: usize, text: &str) -> wire::SealedMessage {
        let content = wire::Content::new(
            NOW,
            wire::content::Kind::Post(crate::Draft::text(text).post),
        );
        let Member { me, group, .. } = &self.members[by];
        group
            .seal(
                me,
                rand::RngExt::random::<[u8; 16]>(&mut self.rng).into(),
                &content,
                &mut self.rng,
            )
            .unwrap()
    }

    fn closed(&self) -> Vec<usize> {
        (0..self.members.len())
            .filter(|&index| !self.members[index].group.is_open())
            .collect()
    }

    fn assert_one_epoch(&self) {
        let authenticator = self.members[0].group.authenticator();
        assert!(authenticator.is_some());
        for Member { group, .. } in &self.members {
            assert_eq!(
                (group.authenticator(), group.public.context()),
                (authenticator, self.state.context())
            );
        }
    }
}
