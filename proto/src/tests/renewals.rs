//! The rules for renewals, and what they add to those for commits and joiners.

use super::{
    states::{leaf, node, show},
    *,
};
use crate::wire::state_part::Kind as Part;

crate::on_every_suite!(
    r1_a_renewal_needs_the_feature_and_a_node,
    r2_a_leaf_renews_once_in_an_epoch,
    r3_a_renewal_has_one_place_in_one_log,
    a_renewal_keeps_the_rules_of_a_path,
    a_body_has_the_keys_and_the_shape_of_its_renewal,
    c2_c13_a_commit_covers_all_renewals_and_has_a_path,
    a_leaf_counts_as_updated_once_its_renewal_is_covered,
    a_joiner_takes_no_state_with_pending_renewals,
    s6_the_inviter_cannot_put_a_neighbours_renewal_after_the_victims,
);

fn sample(size: usize) -> (Vec<Person>, PublicState) {
    let (people, state) = group(2, size);
    let commit = people[0].commit_with(&state, |core| core.features = RENEWALS);
    (people, commit.state().clone())
}

impl Person {
    fn renewal_with(
        &self,
        state: &PublicState,
        keys: &[Hash],
    ) -> Result<(wire::Renewal, Renewed), Violation> {
        let sender = self.leaf(state).index();
        state.sign_renewal((sender, NOW + 5), keys, |message| self.device.sign(message))
    }

    fn renewal(&self, state: &PublicState) -> Result<wire::Renewal, Violation> {
        let keys = Vec::from_iter((0..state.tree().depth()).map(|_| *secret().expose()));
        self.renewal_with(state, &keys).map(|it| it.0)
    }

    fn renew(&self, state: &PublicState) -> PublicState {
        let renewed = state.verify_renewal(&self.renewal(state).unwrap());
        renewed.unwrap().state().clone()
    }
}

fn r1_a_renewal_needs_the_feature_and_a_node() {
    let (people, state) = sample(4);
    let header = people[1].renewal(&state).unwrap();
    for (_, state) in [group(2, 4), sample(2)] {
        assert_eq!(
            state.verify_renewal(&header).err(),
            Some(Violation::NoRenewals)
        );
    }
}

fn r2_a_leaf_renews_once_in_an_epoch() {
    let (people, state) = sample(4);
    let header = people[1].renewal(&state).unwrap();
    let state = state.verify_renewal(&header).unwrap().state().clone();
    assert_eq!(
        state.verify_renewal(&header).err(),
        Some(Violation::RenewedTwice)
    );
    people[1].renew(&people[2].commit(&state, vec![]));
}

fn r3_a_renewal_has_one_place_in_one_log() {
    let (people, start) = sample(8);
    let state = people[6].renew(&start);
    let header = people[1].renewal(&state).unwrap();
    assert!(state.verify_renewal(&header).is_ok());
    let elsewhere = [
        // After its neighbour's, whose new key it was not encrypted to.
        people[0].renew(&state),
        // At the same step, after another renewal or after none.
        people[6].renew(&start),
        people[7].renew(&start),
        start,
        people[6].renew(&people[3].commit(&state, vec![])),
    ];
    for state in elsewhere {
        assert_eq!(
            state.verify_renewal(&header).err(),
            Some(Violation::RenewalSignature)
        );
    }
}

fn a_renewal_keeps_the_rules_of_a_path() {
    let (people, state) = sample(4);
    let refusal = |change: &dyn Fn(&mut wire::Renewal)| {
        let mut header = people[1].renewal(&state).unwrap();
        change(&mut header);
        state.verify_renewal(&header).unwrap_err()
    };
    let taken = people[2].leaf(&state).key_hash();
    assert_eq!(refusal(&|it| it.sender = 2), Violation::RenewalSignature);
    assert_eq!(
        refusal(&|it| it.sender = u32::MAX),
        Violation::UnknownSender
    );
    assert_eq!(refusal(&|it| it.delay += 1), Violation::RenewalSignature);
    assert_eq!(
        refusal(&|it| it.delay = u64::MAX),
        Violation::RenewalSignature
    );
    // A path that stopped lower would leave a thief the key of a higher node.
    assert_eq!(
        refusal(&|it| it.key_hashes.truncate(32)),
        Violation::PathLength
    );
    assert_eq!(
        refusal(&|it| it.key_hashes[40] ^= 1),
        Violation::RenewalSignature
    );
    assert_eq!(
        refusal(&|it| it.key_hashes[32..].copy_from_slice(taken)),
        Violation::DuplicateKey
    );
    assert_eq!(
        refusal(&|it| it.features = RULES_2),
        Violation::UpgradeNeeded
    );
    assert_eq!(
        refusal(&|it| it.features |= 1 << 41),
        Violation::RenewalSignature
    );
}

fn a_body_has_the_keys_and_the_shape_of_its_renewal() {
    let (people, state) = sample(4);
    let (realm, scheme) = (state.realm(), state.realm().suite().path());
    let path_keys = vec![scheme.public_key(&secret()), scheme.public_key(&secret())];
    let hashes = Vec::from_iter(path_keys.iter().map(|it| realm.key_hash(KeyKind::Tree, it)));
    let (_, renewed) = people[1].renewal_with(&state, &hashes).unwrap();
    let shape = sheaf_crypto::suite::BlockShape {
        recipients: 1,
        message_len: 32,
    };
    let ciphertext = vec![0; scheme.batch_len(&[shape]).unwrap()];
    let check = |change: fn(&mut wire::RenewalBody)| {
        let mut body = wire::RenewalBody {
            path_keys: path_keys.clone(),
            ciphertext: ciphertext.clone(),
        };
        change(&mut body);
        renewed.check_body(&body).err()
    };
    assert_eq!(check(|_| {}), None);
    assert_eq!(
        check(|it| it.path_keys.reverse()),
        Some(Violation::KeyMismatch)
    );
    assert_eq!(
        check(|it| it.path_keys.truncate(1)),
        Some(Violation::KeyMismatch)
    );
    assert_eq!(
        check(|it| it.ciphertext.push(0)),
        Some(Violation::CiphertextShape)
    );
}

fn c2_c13_a_commit_covers_all_renewals_and_has_a_path() {
    let (people, start) = sample(4);
    let (state, rival) = (people[1].renew(&start), people[1].renew(&start));
    let header = people[0].header(&state, vec![]);
    assert_eq!(start.verify(&header).err(), Some(Violation::WrongEpoch));
    assert_eq!(rival.verify(&header).err(), Some(Violation::StateHash));
    let promotion = vec![Kind::Promote(people[2].id())];
    assert_eq!(
        people[0].refused(&state, promotion),
        Violation::PathRequired
    );
}

fn a_leaf_counts_as_updated_once_its_renewal_is_covered() {
    let (people, state) = sample(4);
    let pending = people[1].renew(&people[0].renew(&state));
    let updated = |state: &PublicState| [0, 1].map(|it| state.last_update(people[it].leaf(state)));
    assert_eq!(updated(&pending), [Some(NOW), None]);
    assert_eq!(people[1].leaf(&pending).signed_in(), state.epoch());
    assert_eq!(
        updated(&people[3].commit(&pending, vec![])),
        [Some(NOW + 5); 2]
    );
}

/// Such a state only claims its hash, so anybody could give it that of a real header.
fn a_joiner_takes_no_state_with_pending_renewals() {
    let (people, state) = sample(4);
    let claim = |parts: &mut Vec<Part>| {
        for part in parts {
            if let Part::Head(head) = part {
                (head.renewals, head.state_hash) = (1, state.hash.to_vec());
            }
        }
    };
    assert_eq!(show(&people[0], &state, claim), Err(Violation::WrongEpoch));
}

/// The neighbour's node was encrypted to the victim's old key, which a thief has.
fn s6_the_inviter_cannot_put_a_neighbours_renewal_after_the_victims() {
    let (people, state) = sample(4);
    let first = people[3].renew(&state);
    let covered = people[0].commit(&people[2].renew(&first), vec![]);
    assert_eq!(show(&people[0], &covered, |_| {}), Ok(()));
    let mut earlier = Vec::from_iter(first.parts().filter_map(|it| it.kind));
    let stale = node(&mut earlier, 1, 1).clone();
    assert_eq!(
        show(&people[0], &covered, |parts| *node(parts, 1, 1) = stale),
        Err(Violation::StaleNode)
    );

    let reorder = |parts: &mut Vec<Part>| match &mut leaf(parts, 2).terms {
        Some(wire::leaf::Terms::Path(terms)) => terms.renewal.as_mut().unwrap().step += 1,
        _ => unreachable!(),
    };
    assert_eq!(
        show(&people[0], &covered, reorder),
        Err(Violation::LeafSignature)
    );
}
