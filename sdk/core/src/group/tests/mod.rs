//! The state machine among honest and hostile members, with a relay that is a few lines of code.

mod attacks;
mod messages;
mod random;

use std::collections::BTreeMap;

use rand::{SeedableRng, rngs::StdRng};
use sheaf_crypto::Secret;
use sheaf_crypto::suite::Signer;
use sheaf_proto::{
    Certificate, KeyKind, Position, PublicState, Realm, Routing, Verified,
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
            ..Proposal::default()
        };
        let (Member { me, group, .. }, mut keys) = (&mut self.members[by], PublicKeys::default());
        loop {
            match group.commit(me, &proposal, &keys, NOW, &mut self.rng) {
                Ok(commit) => {
                    return Accepted::new(
                        self.state.verify(commit.header.as_ref().unwrap()).unwrap(),
                        commit,
                    );
                }
                Err(CommitError::NeedKeys(needed)) => {
                    let tree = needed
                        .tree
                        .iter()
                        .map(|(position, _)| self.keys[position].clone());
                    let fetched = wire::FetchKeysResponse {
                        keys: tree.collect(),
                        repair_key: self.repair_key.clone(),
                    };
                    keys.supply(&me.realm, &needed, fetched).unwrap();
                }
                Err(error) => panic!("{error}"),
            }
        }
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
            let applied = member.group.receive_commit(&commit.header, &share).unwrap();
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
