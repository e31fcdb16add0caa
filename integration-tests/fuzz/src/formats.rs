//! The protocol's messages, each checked against a real group.
//!
//! A fuzzer cannot sign. So where a signature covers a message, what is accepted must be a sample.

use std::sync::LazyLock;

use prost::Message;
use sheaf_crypto::Secret;
use sheaf_proto::{
    Certificate, KeyPackage, NoticeKind, PublicState, Request, Revocation, Routing, Verified,
    header_message, wire,
};
use sheaf_sdk::testing::{CommitError, Group, Proposal, PublicKeys, Record};

use crate::table::{self, CAST, NOW, REALM, TABLE};

crate::declare! {
    certificate, 6_000, [CAST[0].certificate.as_wire().encode_to_vec()];
    key_bundle, 6_000, [BUNDLE.encode_to_vec()];
    revocation, 6_000, [table::revocation(1).encode_to_vec()];
    request, 6_000, REQUESTS.iter().map(Message::encode_to_vec);
    header, 3_000, headers().map(Message::encode_to_vec);
    signed_core, 3_000, headers().map(|header| header.core.clone());
    founding_core, 3_000, [table::founding().1.header.unwrap().core];
    body, 6_000, [MIXED.1.encode_to_vec()];
    routing, 18_000, [MIXED.0.check_body(&MIXED.1).unwrap().encode_to_vec()];
    joiner_state, 6_000, [wire::StateParts { parts: TABLE.state.parts().collect() }.encode_to_vec()];
    sealed_message, 6_000, [SEALED.encode_to_vec()];
    stored_rows, 2_400, [Rows::of(&committer()).encode_to_vec()];
}

static BUNDLE: LazyLock<wire::KeyBundle> = LazyLock::new(|| TABLE.clone().package(4));
static REQUESTS: LazyLock<[wire::Request; 4]> = LazyLock::new(|| {
    let revocation = Some(wire::request::Kind::Revocation(table::revocation(1)));
    let notice = |kind| TABLE.notice(kind, 2).unwrap();
    [
        notice(NoticeKind::Leave),
        notice(NoticeKind::Stranded),
        notice(NoticeKind::Moved),
        wire::Request { kind: revocation },
    ]
});
/// One of each kind on the table's state, and last one with a repair, a removal and an add.
static COMMITS: LazyLock<Vec<wire::Commit>> = LazyLock::new(|| {
    let mut table = TABLE.clone();
    let kinds = [
        (0, 0),
        (1, 0),
        (2, 4),
        (4, 1),
        (5, 2),
        (6, 3),
        (7, 1),
        (8, 0),
        (9, 0),
    ];
    let mut proposals = Vec::from(kinds.map(|(number, device)| table.proposal(number, device)));
    proposals.push(Proposal {
        adds: vec![table.package(4)],
        repair: true,
        ..proposals[3].clone()
    });
    proposals
        .iter()
        .map(|proposal| table.commit(0, proposal).unwrap())
        .collect()
});
static MIXED: LazyLock<(Verified, wire::Body)> = LazyLock::new(|| {
    let wire::Commit { header, body } = COMMITS.last().unwrap().clone();
    (TABLE.state.verify(&header.unwrap()).unwrap(), body.unwrap())
});
static SEALED: LazyLock<wire::SealedMessage> = LazyLock::new(|| {
    let content = sheaf_sdk::testing::text(NOW, "hi");
    member(2)
        .seal(&CAST[2], [1; 16].into(), &content, &mut TABLE.clone().rng())
        .unwrap()
});

fn certificate(input: &[u8]) -> bool {
    accepts(input, |wire| {
        let certificate = Certificate::verify(&REALM, &wire).ok()?;
        assert_eq!(certificate, CAST[0].certificate);
        Some(())
    })
}

fn key_bundle(input: &[u8]) -> bool {
    accepts(input, |bundle| {
        KeyPackage::verify_bundle(&REALM, &bundle).ok()?;
        assert_eq!(bundle, *BUNDLE);
        Some(())
    })
}

fn revocation(input: &[u8]) -> bool {
    accepts(input, |wire| {
        let revocation = Revocation::verify(&REALM, &wire).ok()?;
        // An endorsement is checked later, by those who know the account's present key.
        let (signed, endorsement) = (table::revocation(1), wire.endorsement.clone());
        let holds = revocation.holds_under(&REALM, &signed.account_key);
        assert_eq!(holds, endorsement == signed.signature);
        assert_eq!(
            wire,
            wire::Revocation {
                endorsement,
                ..signed
            }
        );
        Some(())
    })
}

fn request(input: &[u8]) -> bool {
    accepts(input, |wire| {
        let request = Request::verify(&TABLE.state, &wire).ok()?;
        assert!(REQUESTS.contains(&wire) && request.to_wire() == wire);
        Some(())
    })
}

fn header(input: &[u8]) -> bool {
    accepts(input, |header| {
        TABLE
            .judge(&header)
            .then(|| assert!(headers().any(|sample| *sample == header)))
    })
}

/// Any core, signed by the member that it names.
fn signed_core(input: &[u8]) -> bool {
    TABLE.judge(&TABLE.sign_core(input))
}

/// Any core of epoch 0, signed by its founder.
fn founding_core(input: &[u8]) -> bool {
    accepts(input, |mut core: wire::Core| {
        let (me, mut draft) = (&CAST[0], sheaf_proto::Draft::founding(&REALM, &core).ok()?);
        let wire::Path {
            key_hashes,
            leaf_signature,
            features,
        } = core.path.as_mut()?;
        let sign = |message: &[u8]| {
            *leaf_signature = me.signer.sign(message);
            leaf_signature.clone()
        };
        draft
            .set_path(key_hashes.as_chunks().0, *features, sign)
            .ok()?;
        let core = core.encode_to_vec();
        let state_hash = draft.hashes(&core).ok()?.0.to_vec();
        let mut header = wire::Header {
            core,
            state_hash,
            tag: vec![0; 32],
            signature: vec![],
        };
        header.signature = me
            .signer
            .sign(&header_message(&REALM, &me.certificate, &header));
        let verified = Verified::founding(&REALM, &header).ok()?;
        PublicState::verify_for_joiner(&REALM, verified.state().parts(), &header).unwrap();
        Some(())
    })
}

/// From a body that it accepts, the relay can cut a share for every member but the committer.
fn body(input: &[u8]) -> bool {
    accepts(input, |body: wire::Body| {
        let (verified, sample) = &*MIXED;
        let routing = verified.check_body(&body).ok()?;
        assert!(verified.new_keys(&body).eq(verified.new_keys(sample)));
        for leaf in verified.state().tree().leaves().skip(1) {
            let share = match leaf.joined() == verified.state().epoch() {
                true => routing.welcome_share(&REALM, &body.welcome, leaf.index()),
                false => routing.share(&REALM, &body.ciphertext, leaf.index()),
            };
            assert!(share.is_some());
        }
        Some(())
    })
}

fn routing(input: &[u8]) -> bool {
    accepts(input, |routing: Routing| {
        let shares = |leaf| {
            let welcome = routing.welcome_share(&REALM, &MIXED.1.welcome, leaf);
            routing.share(&REALM, &MIXED.1.ciphertext, leaf).or(welcome)
        };
        [0, 1, 2, 3, u32::MAX]
            .map(shares)
            .iter()
            .any(Option::is_some)
            .then_some(())
    })
}

fn joiner_state(input: &[u8]) -> bool {
    accepts(input, |wire::StateParts { parts }| {
        let (state, _) = PublicState::verify_for_joiner(&REALM, parts, &TABLE.header).ok()?;
        assert!(state.parts().eq(TABLE.state.parts()));
        Some(())
    })
}

fn sealed_message(input: &[u8]) -> bool {
    accepts(input, |sealed| {
        let mut reader = member(1).clone();
        let opened = reader.open(&sealed).is_ok();
        assert_eq!(
            opened,
            wire::SealedMessage {
                quiet: SEALED.quiet,
                annex: Vec::new(),
                annex_leaves: Vec::new(),
                ..sealed
            } == *SEALED
        );
        assert_eq!(opened, !reader.changed_rows(Some(member(1))).is_empty());
        opened.then_some(())
    })
}

/// Rows that load also save, and load again as the same; and the group can be used.
fn stored_rows(input: &[u8]) -> bool {
    accepts(input, |rows: Rows| {
        let mut group = rows.load()?;
        assert_eq!(
            Rows::of(&Rows::of(&group).load().unwrap()),
            Rows::of(&group)
        );
        let mut rng = TABLE.clone().rng();
        drop(group.open(&SEALED));
        group.seal(
            &CAST[0],
            [2; 16].into(),
            &wire::Content::default(),
            &mut rng,
        );
        let made = group.commit(
            &CAST[0],
            &Proposal::default(),
            &PublicKeys::default(),
            NOW,
            &mut rng,
        );
        assert!(!matches!(made, Err(CommitError::Crypto(_))));
        drop(group.receive_commit(headers().next()?, &[], &[]));
        Some(())
    })
}

/// A group's rows in a form that can be mutated.
#[derive(PartialEq, Message)]
struct Rows {
    #[prost(message, repeated, tag = "1")]
    rows: Vec<Row>,
}

#[derive(PartialEq, Message)]
struct Row {
    #[prost(bytes = "vec", tag = "1")]
    key: Vec<u8>,
    #[prost(bytes = "vec", repeated, tag = "2")]
    secrets: Vec<Vec<u8>>,
    #[prost(bytes = "vec", tag = "3")]
    data: Vec<u8>,
}

impl Rows {
    fn of(group: &Group) -> Self {
        let rows = group.changed_rows(None).into_iter().map(|row| {
            let Record { secrets, data } = row.record.unwrap();
            let secrets = secrets
                .iter()
                .map(|secret| secret.expose().to_vec())
                .collect();
            Row {
                key: row.key,
                secrets,
                data,
            }
        });
        Self {
            rows: rows.collect(),
        }
    }

    fn load(self) -> Option<Group> {
        let rows = self.rows.into_iter().map(|Row { key, secrets, data }| {
            let secrets = secrets
                .iter()
                .flat_map(|it| Secret::from_slice(it))
                .collect();
            (key, Record { secrets, data })
        });
        Group::from_rows(&REALM, 0, rows.collect())
    }
}

fn accepts<T: Message + Default>(input: &[u8], check: impl FnOnce(T) -> Option<()>) -> bool {
    T::decode(input).ok().and_then(check).is_some()
}

fn headers() -> impl Iterator<Item = &'static wire::Header> {
    COMMITS.iter().flat_map(|commit| &commit.header)
}

fn member(device: usize) -> &'static Group {
    TABLE.machines[device].as_ref().unwrap()
}

/// A member with rows of every kind: it has read a message and has a commit under way.
fn committer() -> Group {
    let mut table = TABLE.clone();
    table.commit(0, &Proposal::default()).unwrap();
    let mut group = table.machines[0].take().unwrap();
    group.open(&SEALED).unwrap();
    group
}
