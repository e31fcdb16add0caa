//! Invite links.

use super::{features::joined, *};

crate::on_every_suite!(
    any_member_admits_a_knock_which_takes_a_use,
    i9_a_link_signs_one_package_for_one_group,
);

struct Link(Box<dyn Signer>);

impl Link {
    fn new() -> Self {
        Self(realm(2).suite().signatures().signer(&secret()))
    }

    fn id(&self) -> LinkId {
        LinkId::of_key(&realm(2), self.0.public_key())
    }

    fn open(&self, terms: impl FnOnce(&mut wire::LinkOpening)) -> Kind {
        let mut opening = wire::LinkOpening {
            id: self.id().to_vec(),
            ..Default::default()
        };
        terms(&mut opening);
        Kind::OpenLink(opening)
    }

    fn close(&self) -> Kind {
        Kind::CloseLink(self.id().to_vec())
    }

    fn knock_with(&self, state: &PublicState, bundle: wire::KeyBundle) -> Knock {
        Knock::sign(state.realm(), state.group(), &*self.0, bundle).unwrap()
    }

    fn knock(&self, state: &PublicState, by: &Person) -> Knock {
        self.knock_with(state, by.bundle(keys(), NOW + 1_000))
    }

    fn admit(&self, state: &PublicState, by: &Person) -> Kind {
        admit(&self.knock(state, by))
    }
}

fn keys() -> [Vec<u8>; 2] {
    [KeyKind::Tree, KeyKind::Welcome].map(|it| realm(2).scheme(it).public_key(&secret()))
}

fn admit(knock: &Knock) -> Kind {
    knock.operation().kind.unwrap()
}

fn operations(kinds: Vec<Kind>) -> Vec<wire::Operation> {
    Vec::from_iter((kinds.into_iter()).map(|it| wire::Operation { kind: Some(it) }))
}

/// An admin and two other members, with a link that was opened as the feature came on.
fn scene(terms: impl FnOnce(&mut wire::LinkOpening)) -> ([Person; 3], Link, PublicState) {
    let ((people, state), link) = (group(2, 3), Link::new());
    let commit = people[0].commit_with(&state, |core| {
        (core.features, core.operations) = (FEATURES, operations(vec![link.open(terms)]));
    });
    (
        people.try_into().ok().unwrap(),
        link,
        commit.state().clone(),
    )
}

fn any_member_admits_a_knock_which_takes_a_use() {
    let ([_, member, _], link, state) = scene(|it| it.uses = Some(2));
    let (guest, next) = (Person::new("guest"), Person::new("next"));
    let header = member.header(&state, vec![link.admit(&state, &guest)]);
    let commit = state.verify(&header).unwrap();
    let (after, changes) = (commit.state(), commit.changes());
    assert_eq!(changes.added[0].certificate(), &guest.certificate);
    let account = guest.certificate.account();
    assert_eq!(changes.admitted, [(account, link.id())].into());
    assert_eq!(after.link(link.id()).unwrap().uses, Some(1));
    PublicState::verify_for_joiner(after.realm(), after.parts(), &header).unwrap();

    let late = link.knock(after, &Person::new("late"));
    let end = guest.commit(after, vec![link.admit(after, &next)]);
    assert_eq!(end.links().count(), 0);
    // A knock that has lost the race for the last use is still a valid entry of the log.
    let request = Request::Knock(late.clone());
    assert_eq!(
        Request::verify(&end, &request.to_wire()),
        Ok(request.clone())
    );
    assert!(!request.is_open(after));
    assert_eq!(late.check(&end, NOW), Err(Violation::UnknownLink));
}

fn i9_a_link_signs_one_package_for_one_group() {
    let ([_, member, _], link, state) = scene(|_| {});
    let (guest, elsewhere) = (Person::new("guest"), group(2, 2).1);
    let honest = link.knock(&state, &guest).to_wire();
    let with_bundle = |by: &Person| wire::Knock {
        bundle: Some(by.bundle(keys(), NOW + 1_000)),
        ..honest.clone()
    };
    let by_other_key = wire::Knock {
        link_key: honest.link_key.clone(),
        ..Link::new().knock(&state, &guest).to_wire()
    };
    let without_key = wire::Knock {
        link_key: Vec::new(),
        ..honest.clone()
    };
    for forged in [
        with_bundle(&guest),
        with_bundle(&Person::new("thief")),
        link.knock(&elsewhere, &guest).to_wire(),
        by_other_key,
        without_key,
    ] {
        let verdict = Knock::verify(state.realm(), state.group(), &forged);
        assert_eq!(verdict, Err(Violation::LinkSignature));
        let operation = admit(&Knock::unverified(state.realm(), &forged).unwrap());
        assert_eq!(
            member.refused(&state, vec![operation]),
            Violation::LinkSignature
        );
    }
    let mut swapped = honest;
    swapped.bundle.as_mut().unwrap().welcome_key = keys()[1].clone();
    let verdict = Knock::verify(state.realm(), state.group(), &swapped);
    assert_eq!(verdict, Err(Violation::KeyMismatch));
}

#[test]
fn c7_only_admins_open_close_and_approve() {
    let ([admin, member, _], link, state) = scene(|it| it.needs_approval = true);
    let guest = Person::new("guest");
    for operation in [
        Link::new().open(|_| {}),
        link.close(),
        link.admit(&state, &guest),
    ] {
        assert_eq!(
            member.refused(&state, vec![operation.clone()]),
            Violation::NotAdmin
        );
        admin.commit(&state, vec![operation]);
    }
}

#[test]
fn c18_links_need_their_feature() {
    let ((people, state), link) = (group(2, 2), Link::new());
    for operation in [
        link.open(|_| {}),
        link.close(),
        link.admit(&state, &Person::new("guest")),
    ] {
        assert_eq!(
            people[0].refused(&state, vec![operation]),
            Violation::FeatureOff
        );
    }
}

#[test]
fn c10_c11_an_admission_keeps_the_rules_of_an_add() {
    let ([_, member, _], link, state) = scene(|_| {});
    let (guest, stolen) = (Person::new("guest"), Person::new("stolen"));
    let state = member.commit(&state, vec![stolen.revoke()]);
    for (knock, rule) in [
        (
            link.knock_with(&state, guest.bundle(keys(), NOW)),
            Violation::PackageExpired,
        ),
        (link.knock(&state, &stolen), Violation::Revoked),
    ] {
        assert_eq!(knock.check(&state, NOW), Err(rule.clone()));
        assert_eq!(member.refused(&state, vec![admit(&knock)]), rule);
    }
}

#[test]
fn l1_a_link_is_opened_once_with_some_uses_and_beside_fifteen_at_most() {
    let ([admin, ..], link, state) = scene(|_| {});
    let new = Link::new();
    for again in [vec![link.open(|_| {})], vec![new.open(|_| {}); 2]] {
        assert_eq!(admin.refused(&state, again), Violation::LinkOpen);
    }
    let useless = admin.refused(&state, vec![new.open(|it| it.uses = Some(0))]);
    assert!(matches!(useless, Violation::Malformed(_)));
    let more = (1..limits::LINKS).map(|_| Link::new().open(|_| {}));
    let full = admin.commit(&state, more.collect());
    let refusal = admin.refused(&full, vec![new.open(|_| {})]);
    assert!(matches!(refusal, Violation::Limit { limit: 16, .. }));
    admin.commit(&full, vec![new.open(|_| {}), link.close()]);
}

#[test]
fn l2_a_link_goes_when_it_is_closed_or_its_opener_is_no_admin() {
    let ([admin, heir, member], link, state) = scene(|_| {});
    let state = admin.commit(&state, vec![Kind::Promote(heir.id())]);
    for end in [
        link.close(),
        Kind::Demote(admin.id()),
        Kind::Remove(admin.id()),
        admin.leave(&state),
    ] {
        let after = heir.commit(&state, vec![end]);
        let admission = link.admit(&after, &Person::new("guest"));
        assert_eq!(
            member.refused(&after, vec![admission]),
            Violation::UnknownLink
        );
        assert_eq!(
            heir.refused(&after, vec![link.close()]),
            Violation::UnknownLink
        );
    }
}

#[test]
fn l3_a_link_admits_until_it_expires_and_is_then_dropped() {
    let ([_, member, _], link, state) = scene(|it| it.expires = NOW + 10);
    let admission = operations(vec![link.admit(&state, &Person::new("guest"))]);
    let at = |time| {
        let operations = admission.clone();
        move |core: &mut wire::Core| (core.time, core.operations) = (time, operations)
    };
    assert_eq!(
        member
            .commit_with(&state, at(NOW + 9))
            .state()
            .links()
            .count(),
        1
    );
    assert_eq!(member.refusal(&state, at(NOW + 10)), Violation::LinkExpired);
    let update = member.commit_with(&state, |core| core.time = NOW + 10);
    assert_eq!(update.state().links().count(), 0);
}

#[test]
fn l4_l5_a_commit_admits_each_outsider_once_and_within_the_uses() {
    let ([_, member, other], link, state) = scene(|it| it.uses = Some(2));
    let guests = ["a", "b", "c"].map(Person::new);
    let refused = |all: &[&Person]| {
        let admissions = all.iter().map(|it| link.admit(&state, it));
        member.refused(&state, admissions.collect())
    };
    assert_eq!(refused(&guests.each_ref()), Violation::LinkUsedUp);
    assert_eq!(
        refused(&[&other.further_device().0]),
        Violation::AlreadyMember
    );
    let twice = [&guests[0], &guests[0].further_device().0];
    assert_eq!(refused(&twice), Violation::AlreadyMember);
}

#[test]
fn l6_removal_bars_until_an_admin_adds_again_and_leaving_does_not() {
    let earlier = Person::new("earlier");
    let ([admin, removed, leaver], link, state) = scene(|it| it.bar = vec![earlier.id()]);
    let state = admin.commit(
        &state,
        vec![Kind::Remove(removed.id()), leaver.leave(&state)],
    );
    for barred in [&earlier, &removed, &removed.further_device().0] {
        let admission = link.admit(&state, barred);
        assert_eq!(admin.refused(&state, vec![admission]), Violation::Barred);
    }
    let policy = Kind::Policy(wire::Policy {
        anyone_may_add: true,
    });
    let state = admin.commit(&state, vec![link.admit(&state, &leaver), policy]);
    let is_barred = |state: &PublicState| state.is_barred(removed.certificate.account());
    assert!(!is_barred(&admin.commit(&state, vec![removed.add()])));
    let smuggled = leaver.commit(&state, vec![removed.add()]);
    assert!(is_barred(
        &admin.commit(&smuggled, vec![removed.further_device().1])
    ));

    // The list outlasts a change of links, and goes with the last.
    let new = Link::new();
    let bar_member = new.open(|it| it.bar = vec![leaver.id()]);
    let state = admin.commit(&state, vec![link.close(), bar_member]);
    assert!(is_barred(&state) && !state.is_barred(leaver.certificate.account()));
    assert!(!is_barred(&admin.commit(&state, vec![new.close()])));
}

#[test]
fn a_removal_that_would_overflow_the_barred_list_closes_every_link() {
    let ids = |count| Vec::from_iter((0..count).map(|_| secret().expose().to_vec()));
    let ([admin, first, second], _, state) = scene(|it| it.bar = ids(limits::BARRED_ACCOUNTS - 1));
    let long = Link::new().open(|it| it.bar = ids(limits::BARRED_ACCOUNTS + 1));
    assert!(matches!(
        admin.refused(&state, vec![long]),
        Violation::Limit { .. }
    ));
    let full = admin.commit(&state, vec![Kind::Remove(first.id())]);
    assert_eq!(full.links().count(), 1);
    let over = admin.commit(&full, vec![Kind::Remove(second.id())]);
    assert!(over.links().count() == 0 && !over.is_barred(first.certificate.account()));
}

#[test]
fn the_admissible_knocks_make_a_valid_commit_whatever_else_has_knocked() {
    let ([admin, member, _], link, state) = scene(|it| it.uses = Some(2));
    let guarded = Link::new();
    let state = admin.commit(&state, vec![guarded.open(|it| it.needs_approval = true)]);
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(Person::new);
    let first = link.knock(&state, &a);
    let same_keys = [&first.bundle().leaf_key, &first.bundle().welcome_key].map(Vec::clone);
    let knocks = [
        first,
        link.knock(&state, &a.further_device().0),
        link.knock_with(&state, b.bundle(same_keys, NOW + 1_000)),
        link.knock_with(&state, b.bundle(keys(), NOW)),
        Link::new().knock(&state, &b),
        guarded.knock(&state, &c),
        link.knock(&state, &d),
        link.knock(&state, &e),
    ];
    for (by, expected) in [(&member, &["a", "d"][..]), (&admin, &["a", "c", "d"])] {
        let chosen = Knock::admissible(&state, by.certificate.account(), NOW, &knocks);
        let names = Vec::from_iter(chosen.iter().map(|it| it.certificate().name()));
        assert_eq!(names, expected);
        let after = by.commit(&state, chosen.into_iter().map(admit).collect());
        assert!(
            knocks
                .iter()
                .all(|it| it.link() == guarded.id() || it.check(&after, NOW).is_err())
        );
    }
}

#[test]
fn c16_every_term_of_a_link_is_under_the_state_hash() {
    let (_, _, state) = scene(|it| it.bar = vec![vec![1; 32]]);
    let changes: [fn(&mut wire::Roles); 7] = [
        |_| {},
        |it| it.links[0].id[0] ^= 1,
        |it| it.links[0].opener[0] ^= 1,
        |it| it.links[0].expires = 1,
        |it| it.links[0].uses = Some(0),
        |it| it.links[0].needs_approval = true,
        |it| it.barred.clear(),
    ];
    let hashes = changes.map(|change| {
        let mut wire = state.roles.to_wire();
        change(&mut wire);
        *crate::state::Roles::parse(&wire)
            .unwrap()
            .hash(state.realm())
    });
    assert_eq!(&hashes[0], state.roles.hash(state.realm()));
    assert_eq!(
        std::collections::BTreeSet::from(hashes).len(),
        changes.len()
    );
}

#[test]
fn s11_a_joiner_refuses_links_that_no_commit_could_have_left() {
    let ([admin, member, _], link, state) = scene(|it| it.bar = vec![vec![1; 32]]);
    assert_eq!(joined(&admin, &state, |_| {}), None);
    let edits: [&dyn Fn(&mut InviteLink); 3] = [
        &|it| it.opener = member.certificate.account(),
        &|it| it.uses = Some(0),
        &|it| it.expires = NOW,
    ];
    for edit in edits {
        let verdict = joined(&admin, &state, |it| {
            edit(it.additions.links.open.get_mut(&link.id()).unwrap())
        });
        assert_eq!(verdict, Some(Violation::Links));
    }
    let without_links = joined(&admin, &state, |it| it.additions.links.open.clear());
    let without_feature = joined(&admin, &state, |it| it.features &= !INVITE_LINKS);
    assert_eq!(
        [without_links, without_feature],
        [Some(Violation::Links), Some(Violation::Links)]
    );
}
