//! That what a suite allows by count fits the limits by size.

use sheaf_crypto::suite::BlockShape;

use super::*;

crate::on_every_suite!(
    the_largest_commit_fits,
    the_largest_account_fits,
    the_largest_state_fits
);

/// A joiner holds at most 64 MiB of it.
fn the_largest_state_fits() {
    let (realm, person) = (realm(2), Person::new("a"));
    // Besides these two, a leaf has a name, its key's hash and at most 8 attestations.
    let leaf = person.certificate.as_wire().encoded_len()
        + realm.suite().signatures().signature_len()
        + size_of::<wire::StatePart>()
        + 512;
    let state = realm.capacity().group_devices as usize * leaf;
    assert!(
        state <= 56 << 20,
        "{state} leaves no room for nodes and roles"
    );
}

/// The relay sets 1 MiB aside for it. Revoking a device takes its certificate off the list.
fn the_largest_account_fits() {
    let (capacity, person) = (realm(2).capacity(), Person::new("a"));
    let certificate = person.certificate.as_wire().encoded_len() + limits::NAME_BYTES + 16;
    let revocation = Revocation::issue(&realm(2), &*person.account, person.device.public_key());
    let account = capacity.account_devices * certificate
        + capacity.account_revocations * (revocation.as_wire().encoded_len() + 4);
    assert!(account <= 1 << 20, "{account}");
}

fn the_largest_commit_fits() {
    let realm = realm(2);
    let (capacity, suite) = (realm.capacity(), realm.suite());
    let person = Person::new(&"n".repeat(32));
    let keys = [KeyKind::Tree, KeyKind::Welcome].map(|it| realm.scheme(it).public_key(&secret()));
    let bundle = person.bundle(keys, u64::MAX);
    let package = bundle.package.clone().unwrap();
    let knock = Knock::sign(&realm, [0; 16].into(), &*person.device, bundle).unwrap();
    assert!(knock.operation().encoded_len() <= 2 * package.encoded_len());
    assert!(2 * capacity.knocks <= capacity.adds);
    let revocation = Revocation::issue(&realm, &*person.account, person.device.public_key());
    let len = |kind| wire::Operation { kind: Some(kind) }.encoded_len() + 4;
    let operations = capacity.adds * (len(Kind::Add(package)) + limits::NAME_BYTES)
        + capacity.requests * len(Kind::Revoke(revocation.as_wire().clone()))
        + limits::OPERATIONS / 2 * len(Kind::Remove(person.id()));
    let core = operations + (16 << 10);
    assert!(core <= limits::CORE_BYTES, "{core}");
    assert!(capacity.account_devices <= capacity.adds);

    // In a fresh tree every other device is a recipient, in one block for each level.
    let block = |recipients, message_len| BlockShape {
        recipients,
        message_len,
    };
    let path = [block(capacity.group_devices as usize / 8, 32); 8];
    let welcome = [block(capacity.adds, limits::WELCOME_BYTES)];
    let body = suite.path().batch_len(&path).unwrap()
        + suite.welcome().batch_len(&welcome).unwrap()
        + (capacity.adds + 16) * suite.path().public_key_len();
    assert!(core + body <= limits::COMMIT_BYTES, "{core} + {body}");
}
