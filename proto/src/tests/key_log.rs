//! Heads and proofs of the log of keys.

use super::*;
use crate::directory::{Head, Listings, place_of};

fn name(number: usize) -> String {
    format!("user{number}")
}

fn listing(number: usize) -> wire::Listing {
    let place = place_of(&realm(2), &name(number));
    wire::Listing {
        place: place.to_vec(),
        keys: vec![place.map(|it| !it).to_vec()],
    }
}

fn log(names: usize) -> (Head, Listings, Box<dyn Signer>) {
    let (realm, key) = (realm(2), realm(2).suite().signatures().signer(&secret()));
    let listings = Listings::default().with(&realm, (0..names).map(listing).collect());
    (
        Head::sign(&realm, &*key, None, (0, &listings)),
        listings,
        key,
    )
}

#[test]
fn a_root_lists_each_name_once_in_whichever_order_they_came() {
    let (realm, (head, listings, _)) = (realm(2), log(200));
    let add = |all: Listings, number| all.with(&realm, vec![listing(number)]);
    assert_eq!(
        (0..200).rev().fold(Listings::default(), add).root(),
        listings.root()
    );
    for number in 0..300 {
        let proof = listings.prove(&place_of(&realm, &name(number)));
        let keys = head.keys_of(&realm, &name(number), &proof).unwrap();
        let expected = Vec::from_iter(listing(number).keys.into_iter().filter(|_| number < 200));
        assert_eq!(
            Vec::from_iter(keys.into_iter().map(AccountId::to_vec)),
            expected
        );
    }
}

#[test]
fn i8_a_head_or_a_proof_cannot_be_altered() {
    let (realm, (head, listings, key)) = (realm(2), log(50));
    let changes: [fn(&mut wire::DirectoryHead); 4] = [
        |it| it.number += 1,
        |it| it.era += 1,
        |it| it.previous[0] ^= 1,
        |it| it.root[0] ^= 1,
    ];
    for change in changes {
        let mut forged = head.as_wire().clone();
        change(&mut forged);
        assert_eq!(
            Head::verify(&realm, key.public_key(), &forged),
            Err(Violation::DirectoryProof)
        );
    }
    let changes: [fn(&mut wire::ListingProof); 4] = [
        |it| it.listing = None,
        |it| it.listing = Some(listing(8)),
        |it| it.listing.as_mut().unwrap().keys[0][0] ^= 1,
        |it| _ = it.siblings.pop(),
    ];
    for change in changes {
        let mut forged = listings.prove(&place_of(&realm, &name(7)));
        change(&mut forged);
        assert_eq!(
            head.keys_of(&realm, &name(7), &forged),
            Err(Violation::DirectoryProof)
        );
    }
}

/// The figures that docs/protocol.md gives.
#[test]
fn a_proof_grows_by_a_hash_each_time_the_realm_doubles() {
    for (names, mean) in [(1_000, 422), (100_000, 650)] {
        let (head, listings, _) = log(names);
        let proofs = (0..1_000).map(|it| listings.prove(&place_of(&realm(2), &name(it))));
        let bytes = proofs.map(|it| it.encoded_len()).sum::<usize>() / 1_000;
        assert!(bytes.abs_diff(mean) <= 5, "{bytes}");
        assert_eq!(head.as_wire().encoded_len(), 136);
    }
}
