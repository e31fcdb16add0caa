//! Turning version 2's rules on, and what they allow.

use super::*;
use crate::state::Roles;

impl Person {
    /// The add of a device of version 1.
    fn add_old(&self) -> Kind {
        let mut package = self.package(NOW + 1_000);
        let terms = package.terms.as_mut().unwrap();
        terms.features = 0;
        let terms = crate::package::PackageTerms::parse(terms).unwrap();
        let key = fixed(&package.leaf_key_hash, "").unwrap();
        package.signature = (self.device).sign(&terms.message(&realm(2), &self.certificate, &key));
        Kind::Add(package)
    }

    pub(super) fn further_device(&self) -> (Self, Kind) {
        let mut next = Self::new(self.certificate.name());
        let name = self.certificate.name().parse().unwrap();
        let key = next.device.public_key();
        next.certificate = Certificate::issue(&realm(2), &name, &*self.account, key);
        let add = next.add();
        (next, add)
    }

    fn own_revocation(&self) -> Revocation {
        Revocation::by_device(&realm(2), &self.certificate, &*self.device, true)
    }

    pub(super) fn deletion(&self) -> wire::Deletion {
        wire::Deletion {
            account_key: self.account.public_key().to_vec(),
            signature: self.certificate.sign_deletion(&realm(2), &*self.account),
            endorsement: Vec::new(),
        }
    }
}

fn upgraded(size: usize) -> (Vec<Person>, PublicState) {
    let (people, state) = group(2, size);
    let commit = people[0].commit_with(&state, |core| core.features = RULES_2);
    (people, commit.state().clone())
}

pub(super) fn joined(
    by: &Person,
    state: &PublicState,
    change: impl FnOnce(&mut Roles),
) -> Option<Violation> {
    let mut core = by.core(state, vec![]);
    let mut state = state.clone();
    change(std::sync::Arc::make_mut(&mut state.roles));
    state.rehash();
    core.epoch = state.epoch();
    let header = by.sign(&core, state.hash, state.tag);
    PublicState::verify_for_joiner(&realm(2), state.parts(), &header).err()
}

#[test]
fn c17_a_feature_needs_every_leaf_and_then_keeps_older_devices_out() {
    let (people, state) = group(2, 3);
    let old = Person::new("old");
    let mixed = people[0].commit(&state, vec![old.add_old()]);
    let turn_on = |state, operations| {
        people[0].refusal(state, |core| {
            *core = people[0].core(state, operations);
            core.features = RULES_2;
        })
    };
    assert_eq!(turn_on(&mixed, vec![]), Violation::UpgradeNeeded);
    // It could not read the commit that removes it.
    assert_eq!(
        turn_on(&mixed, vec![Kind::Remove(old.id())]),
        Violation::UpgradeNeeded
    );
    assert_eq!(
        turn_on(&state, vec![old.add_old()]),
        Violation::UpgradeNeeded
    );

    let on = old.commit_with(&mixed, |core| core.features = RULES_2);
    assert!(on.state().has_rules_2() && !mixed.has_rules_2());
    let (on, older) = (on.state(), Person::new("older"));
    assert_eq!(
        people[0].refused(on, vec![older.add_old()]),
        Violation::UpgradeNeeded
    );
    let downgrade = people[1].refusal(on, |core| core.path.as_mut().unwrap().features = 0);
    assert_eq!(downgrade, Violation::UpgradeNeeded);
    let claimed = joined(&people[0], &mixed, |roles| roles.features = RULES_2);
    assert_eq!(claimed, Some(Violation::UpgradeNeeded));
}

#[test]
fn c18_nothing_of_version_2_is_used_before_it_is_on() {
    let (people, state) = group(2, 3);
    let both = people[2]
        .own_revocation()
        .countersigned(&realm(2), &*people[2].account);
    for operation in [
        people[2].own_revocation().operation(&state),
        Kind::Revoke(both.as_wire().clone()),
        Kind::Deletion(people[2].deletion()),
    ] {
        assert_eq!(
            people[1].refused(&state, vec![operation]),
            Violation::FeatureOff
        );
    }
    let after = people[1].commit(&state, vec![both.operation(&state)]);
    assert!(!after.is_member(people[2].certificate.account()));

    let (people, state) = upgraded(2);
    let again = people[0].refusal(&state, |core| core.features = RULES_2);
    assert_eq!(again, Violation::FeatureOff);
    let later = people[0].refusal(&state, |core| core.features = 1 << 40);
    assert_eq!(later, Violation::UnknownField);
}

#[test]
fn i2_a_device_revokes_only_itself_and_nobody_changes_its_reason() {
    let (people, state) = upgraded(3);
    let own = people[2].own_revocation().as_wire().clone();
    let other = Revocation::by_device(&realm(2), &people[2].certificate, &*people[1].device, true);
    let Kind::Revoke(by_account) = people[2].revoke() else {
        unreachable!()
    };
    for forged in [
        other.as_wire().clone(),
        wire::Revocation {
            copied: false,
            ..own.clone()
        },
        wire::Revocation {
            copied: true,
            ..by_account
        },
        wire::Revocation {
            signature: vec![0; 64],
            ..own.clone()
        },
        wire::Revocation {
            device_signature: vec![],
            ..own.clone()
        },
    ] {
        let refusal = people[1].refused(&state, vec![Kind::Revoke(forged)]);
        assert_eq!(refusal, Violation::RevocationSignature);
    }
    let after = people[1].commit(&state, vec![Kind::Revoke(own)]);
    assert_eq!(
        people[1].refused(&after, vec![people[2].add()]),
        Violation::Revoked
    );
}

#[test]
fn i6_only_an_account_deletes_itself() {
    let (people, state) = upgraded(3);
    let forged = wire::Deletion {
        signature: people[1].deletion().signature,
        ..people[2].deletion()
    };
    let refusal = people[1].refused(&state, vec![Kind::Deletion(forged)]);
    assert_eq!(refusal, Violation::DeletionSignature);
}

#[test]
fn an_account_outlives_its_last_leaf_and_is_never_the_remaining_admin() {
    let (people, state) = upgraded(3);
    let [admin, heir] = [0, 1].map(|it| people[it].certificate.account());
    let away = people[2].commit(&state, vec![people[0].revoke()]);
    assert!(away.is_member(admin) && !away.has_leaf(admin));
    assert!(away.is_admin(admin) && away.is_admin(heir));
    assert_eq!(away.name_of(admin), Some("member-0000"));
    assert_eq!(joined(&people[2], &away, |_| {}), None);

    let back = people[2].commit(&away, vec![people[0].further_device().1]);
    assert!(back.has_leaf(admin) && back.is_admin(admin));
    assert_eq!(back.absent().count(), 0);
}

#[test]
fn a_member_without_a_leaf_is_removed_deletes_itself_or_expires() {
    let (people, state) = upgraded(3);
    let account = people[2].certificate.account();
    let away = people[1].commit(&state, vec![people[2].revoke()]);
    let after = |seconds| people[1].commit_with(&away, |core| core.time += seconds);
    assert!(after(limits::ABSENCE - 1).state().is_member(account));
    let both = vec![people[2].revoke(), Kind::Deletion(people[2].deletion())];
    for gone in [
        people[0].commit(&away, vec![Kind::Remove(people[2].id())]),
        people[1].commit(&away, vec![Kind::Deletion(people[2].deletion())]),
        people[1].commit(&state, both),
        after(limits::ABSENCE).state().clone(),
    ] {
        assert!(!gone.is_member(account));
        let refusal = people[1].refused(&gone, vec![people[2].further_device().1]);
        assert_eq!(refusal, Violation::NotAdmin);
    }
}

#[test]
fn s9_a_member_without_a_leaf_has_none_and_needs_the_rules() {
    let absent = |person: &Person| {
        let (name, since) = (person.certificate.name().to_owned(), NOW);
        let account = person.certificate.account();
        move |roles: &mut Roles| drop(roles.absent.insert(account, Absent { name, since }))
    };
    let (people, state) = group(2, 2);
    let smuggled = joined(&people[0], &state, absent(&Person::new("spy")));
    assert_eq!(smuggled, Some(Violation::Absent));
    let (people, state) = upgraded(2);
    let twice = joined(&people[0], &state, absent(&people[1]));
    assert_eq!(twice, Some(Violation::Absent));
}

#[test]
fn a_successor_is_founded_only_with_members_that_can_be_without_a_leaf() {
    let (founder, away) = (Person::new("founder"), Person::new("away"));
    let found = |features, who: &Person, since, admin: &Person| {
        let mut core = founder.founding_core();
        let (account, name) = (who.id(), who.certificate.name().to_owned());
        let founding = core.founding.as_mut().unwrap();
        founding.absent = vec![wire::Absent {
            account,
            name,
            since,
        }];
        (founding.absent_admins, core.features) = (vec![admin.id()], features);
        Draft::founding(&realm(2), &core).err()
    };
    assert_eq!(found(RULES_2, &away, NOW, &away), None);
    assert_eq!(found(0, &away, NOW, &away), Some(Violation::Absent));
    assert_eq!(
        found(RULES_2, &away, NOW + 1, &away),
        Some(Violation::Absent)
    );
    assert_eq!(
        found(RULES_2, &founder, NOW, &founder),
        Some(Violation::Absent)
    );
    assert_eq!(
        found(RULES_2, &away, NOW, &Person::new("spy")),
        Some(Violation::Admins)
    );
}
