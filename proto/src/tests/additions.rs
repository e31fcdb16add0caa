//! Account keys, the profile's hash, eviction and heirs.

use super::{features::joined, *};

const DAY: u64 = 24 * 60 * 60;

impl Person {
    fn keys(&self, first: &Secret) -> AccountKeys {
        let first = realm(2).suite().signatures().signer(first);
        assert_eq!(first.public_key(), self.account.public_key());
        AccountKeys {
            first,
            current: None,
        }
    }

    /// This device replaces its account's first key, and keeps itself.
    fn replace(&self, first: &Secret) -> (AccountKeys, KeyHistory) {
        let (realm, mut keys) = (realm(2), self.keys(first));
        let new = realm.suite().signatures().signer(&secret());
        let kept = [self.certificate.device()].into();
        let history = keys.replace(&realm, &[], (&*new, vec![]), (&*self.device, &kept));
        keys.current = Some(new);
        (keys, history.unwrap())
    }

    fn after(&self, state: &PublicState, seconds: u64) -> PublicState {
        (self.commit_with(state, |core| core.time += seconds))
            .state()
            .clone()
    }
}

fn op(history: &KeyHistory) -> Kind {
    Kind::Keys(history.as_wire().clone())
}

/// A group of three with every feature, and a fourth member, who is an admin, with its account's seed.
fn scene() -> (Vec<Person>, Person, Secret, PublicState) {
    let (people, state) = group(2, 3);
    let seed = secret();
    let owner = Person::with_keys("owner", &seed, &secret());
    let on = people[0].commit_with(&state, |core| core.features = FEATURES);
    let state = people[0].commit(on.state(), vec![owner.add(), Kind::Promote(owner.id())]);
    (people, owner, seed, state)
}

#[test]
fn i7_a_replacement_needs_the_key_before_it_and_its_witness() {
    let (people, owner, seed, state) = scene();
    let (_, honest) = owner.replace(&seed);
    let changes: [fn(&mut wire::Replacement); 5] = [
        |it| it.signature[0] ^= 1,
        |it| it.witness_signature[0] ^= 1,
        |it| it.kept.clear(),
        |it| it.sealed_seed.push(0),
        |it| it.witness = it.key.clone(),
    ];
    for change in changes {
        let mut forged = honest.as_wire().clone();
        change(&mut forged.replacements[0]);
        let refusal = people[1].refused(&state, vec![Kind::Keys(forged)]);
        assert_eq!(refusal, Violation::ReplacementSignature);
    }
}

#[test]
fn k1_a_group_takes_only_the_first_of_two_rival_keys() {
    let (people, owner, seed, state) = scene();
    let [(_, first), (_, rival)] = [(); 2].map(|()| owner.replace(&seed));
    let both = people[1].refused(&state, vec![op(&first), op(&rival)]);
    assert_eq!(both, Violation::RivalKey);
    let after = people[1].commit(&state, vec![op(&first)]);
    assert_eq!(after.key_id(first.account()), first.id());
    assert_eq!(
        people[1].refused(&after, vec![op(&rival)]),
        Violation::RivalKey
    );
}

#[test]
fn k2_the_old_key_neither_adds_nor_revokes_nor_deletes() {
    let (people, owner, seed, state) = scene();
    let (keys, mut history) = owner.replace(&seed);
    let mut stripped = history.as_wire().clone();
    stripped.endorsements.clear();
    let refusal = people[1].refused(&state, vec![Kind::Keys(stripped)]);
    assert_eq!(refusal, Violation::NotEndorsed);

    let state = people[1].commit(&state, vec![op(&history)]);
    let (next, add) = owner.further_device();
    for operation in [
        add.clone(),
        owner.revoke(),
        Kind::Deletion(owner.deletion()),
    ] {
        let refusal = people[1].refused(&state, vec![operation]);
        assert_eq!(refusal, Violation::NotEndorsed);
    }
    let bare = joined(&people[1], &state, |roles| {
        (roles.additions.keys.values_mut()).for_each(|it| it.endorsements.clear())
    });
    assert_eq!(bare, Some(Violation::NotEndorsed));

    keys.endorse(&realm(2), &mut history, next.certificate.device());
    let revocation = keys.revoke(&realm(2), owner.device.public_key());
    let moved = people[1].commit(
        &state,
        vec![add, op(&history), revocation.operation(&state)],
    );
    let devices = moved.leaves_of(history.account()).map(Leaf::certificate);
    assert_eq!(Vec::from_iter(devices), [&next.certificate]);
    let deletion = Kind::Deletion(keys.delete(&realm(2), &owner.certificate));
    assert!(
        !people[1]
            .commit(&moved, vec![deletion])
            .is_member(history.account())
    );
}

#[test]
fn a_role_outlives_a_key_only_if_a_device_that_is_a_week_old_has_signed() {
    let (people, owner, seed, state) = scene();
    let (thief, add) = owner.further_device();
    let (state, account) = (
        people[1].commit(&state, vec![add]),
        owner.certificate.account(),
    );
    let thief = Person {
        account: owner.keys(&seed).first,
        ..thief
    };
    for (witness, wait, stays) in [
        (&owner, 0, true),
        (&thief, 6 * DAY, false),
        (&thief, 7 * DAY, true),
    ] {
        let after = people[1].commit_with(&state, |core| {
            let kind = Some(op(&witness.replace(&seed).1));
            core.operations.push(wire::Operation { kind });
            core.time += wait;
        });
        let after = after.state();
        assert_eq!(after.is_admin(account), stays);
        let devices = after.leaves_of(account).map(Leaf::certificate);
        assert_eq!(Vec::from_iter(devices), [&witness.certificate]);
    }
}

#[test]
fn a_thief_gives_the_role_back_neither_by_an_operation_nor_by_seniority() {
    let (people, owner, seed, state) = scene();
    let (thief, add) = owner.further_device();
    let (first, account) = (owner.keys(&seed).first, owner.certificate.account());
    let thief = Person {
        account: first,
        ..thief
    };
    let state = people[1].commit(&state, vec![add]);
    let (_, history) = thief.replace(&seed);
    for operation in [Kind::Promote(owner.id()), Kind::Heir(owner.id())] {
        let after = thief.commit(&state, vec![op(&history), operation]);
        assert!(!after.is_admin(account) && after.heir().is_none());
    }

    // The owner is the only admin, and its first device has been there longest.
    let late = Person::new("late");
    let gone = people.iter().map(|it| Kind::Remove(it.id()));
    let state = owner.commit(&state, gone.chain([late.add()]).collect());
    let kept = [&thief, &owner].map(|it| it.certificate.device()).into();
    let new = realm(2).suite().signatures().signer(&secret());
    let history =
        (owner.keys(&seed)).replace(&realm(2), &[], (&*new, vec![]), (&*thief.device, &kept));
    let after = late.commit(&state, vec![op(&history.unwrap())]);
    assert!(!after.is_admin(account) && after.is_admin(late.certificate.account()));
}

#[test]
fn e1_e2_only_a_stale_leaf_is_evicted_and_it_returns_with_a_later_package() {
    let (people, _, _, state) = scene();
    let (sleeper, account) = (&people[0], people[0].certificate.account());
    let evict = Kind::Evict(sleeper.leaf(&state).index());
    let early = people[1].after(&state, limits::STALE - 1);
    assert_eq!(
        people[1].refused(&early, vec![evict.clone()]),
        Violation::NotStale
    );

    let late = people[1].after(&early, 1);
    let away = people[1].commit(&late, vec![evict]);
    assert!(away.is_admin(account) && !away.has_leaf(account));
    let made_at = |time| Kind::Add(sleeper.package(time + limits::ONE_TIME_LIFE));
    let old = made_at(away.time() - limits::CLOCK_SKEW - 1);
    assert_eq!(people[1].refused(&away, vec![old]), Violation::StalePackage);
    assert!(
        people[1]
            .commit(&away, vec![made_at(away.time())])
            .has_leaf(account)
    );
}

#[test]
fn evicting_the_only_admin_passes_its_role_to_nobody() {
    let (people, state) = group(2, 3);
    let on = people[0].commit_with(&state, |core| core.features = FEATURES);
    let late = people[1].after(on.state(), limits::STALE);
    let away = people[1].commit(&late, vec![Kind::Evict(people[0].leaf(&late).index())]);
    let much_later = people[1].after(&away, 2 * limits::ABSENCE);
    let admins = people
        .iter()
        .map(|it| much_later.is_admin(it.certificate.account()));
    assert_eq!(Vec::from_iter(admins), [true, false, false]);
    assert_eq!(joined(&people[1], &much_later, |_| {}), None);
}

#[test]
fn c7_only_an_admin_pins_a_profile_or_names_an_heir_who_promotes_only_itself() {
    let (people, _, _, state) = scene();
    let [heir, other] = [&people[1], &people[2]];
    for operation in [
        Kind::Profile(wire::ProfilePin {
            hash: vec![1; 32],
            sealed: Vec::new(),
        }),
        Kind::Heir(heir.id()),
        Kind::Promote(heir.id()),
    ] {
        assert_eq!(heir.refused(&state, vec![operation]), Violation::NotAdmin);
    }
    let named = people[0].commit(&state, vec![Kind::Heir(heir.id())]);
    for (by, whom) in [(heir, other), (other, heir), (other, other)] {
        assert_eq!(
            by.refused(&named, vec![Kind::Promote(whom.id())]),
            Violation::NotAdmin
        );
    }
    let after = heir.commit(&named, vec![Kind::Promote(heir.id())]);
    assert!(after.is_admin(heir.certificate.account()) && after.heir().is_none());
}

#[test]
fn c18_no_addition_is_used_before_it_is_on() {
    let (people, state) = group(2, 2);
    let (seed, admin) = (secret(), &people[0]);
    let owner = Person::with_keys("owner", &seed, &secret());
    let state = admin.commit(&state, vec![owner.add()]);
    let (keys, history) = owner.replace(&seed);
    let endorsed = keys.revoke(&realm(2), owner.device.public_key());
    for operation in [
        op(&history),
        Kind::Revoke(endorsed.as_wire().clone()),
        Kind::Profile(wire::ProfilePin {
            hash: vec![1; 32],
            sealed: Vec::new(),
        }),
        Kind::Evict(1),
        Kind::Heir(owner.id()),
    ] {
        assert_eq!(
            admin.refused(&state, vec![operation]),
            Violation::FeatureOff
        );
    }
    assert!(
        !admin
            .commit(&state, vec![endorsed.operation(&state)])
            .is_member(history.account())
    );
}

#[test]
fn s10_a_joiner_refuses_additions_that_no_commit_could_have_made() {
    let (people, _, _, state) = scene();
    let (stranger, member) = (Person::new("stranger").certificate, &people[1].certificate);
    let ids = |it: &Certificate| (it.account(), it.device());
    let changes: [&dyn Fn(&mut crate::state::Roles); 4] = [
        &|it| it.additions.heir = Some(stranger.account()),
        &|it| _ = it.additions.newcomers.insert(ids(&stranger), NOW),
        &|it| _ = it.additions.dormant.insert(ids(member), NOW),
        &|it| (it.additions.profile, it.features) = (Some([1; 32]), RULES_2),
    ];
    for change in changes {
        assert_eq!(
            joined(&people[0], &state, change),
            Some(Violation::Additions)
        );
    }
}
