use std::sync::LazyLock;

use crate::xof::Xof;
use crate::*;

static MASTER: LazyLock<MasterSecretKey> = LazyLock::new(|| master(1));

fn master(seed: u8) -> MasterSecretKey {
    MasterSecretKey::from_seed(vec![seed; 32].into())
}

#[test]
fn every_identity_recovers_its_keys() {
    let public = MasterPublicKey::from_bytes(MASTER.public_key().as_bytes()).unwrap();
    for identity in (0..20).map(|len| vec![7; len]) {
        let key = IdentityKey::from_bytes(&MASTER.extract(&identity).to_bytes()).unwrap();
        assert!(key.is_for(&identity) && !key.is_for(b"other"));
        for _ in 0..25 {
            let (sent, ciphertext) = public.encapsulate(&identity, &mut rand::rng());
            assert_eq!(key.decapsulate(&ciphertext), sent);
        }
    }
}

#[test]
fn another_identity_or_master_key_recovers_nothing() {
    let (sent, ciphertext) = MASTER.public_key().encapsulate(b"alice", &mut rand::rng());
    assert_ne!(MASTER.extract(b"bob").decapsulate(&ciphertext), sent);
    assert_ne!(master(2).extract(b"alice").decapsulate(&ciphertext), sent);
}

/// Most of these changes leave the plaintext as it was: only re-encryption catches them.
#[test]
fn a_change_to_any_byte_gives_an_unrelated_key() {
    let key = MASTER.extract(b"alice");
    let (sent, ciphertext) = MASTER.public_key().encapsulate(b"alice", &mut rand::rng());
    let mut seen = std::collections::HashSet::from([*sent.expose()]);
    for at in 0..CIPHERTEXT_LEN {
        let mut altered = ciphertext;
        altered[at] ^= 1;
        assert!(seen.insert(*key.decapsulate(&altered).expose()), "{at}");
    }
    let junk = [0xff; CIPHERTEXT_LEN];
    assert_eq!(key.decapsulate(&junk), key.decapsulate(&junk));
    assert_ne!(
        key.decapsulate(&junk),
        MASTER.extract(b"bob").decapsulate(&junk)
    );
}

/// If this fails, stored master keys would extract other keys: the format needs a new version.
#[test]
fn extraction_never_changes() {
    let reloaded = MasterSecretKey::from_bytes(&MASTER.to_bytes()).unwrap();
    for master in [&*MASTER, &reloaded] {
        let digest: [u8; 16] = Xof::new("test", &[&master.extract(b"alice").to_bytes()]).array();
        assert_eq!(hex::encode(digest), "b682aa37cc797707769511b4ce4f0e2e");
    }
}

#[test]
fn bad_encodings_are_refused_by_cause() {
    type Parse = fn(&[u8]) -> Option<Error>;
    let kinds: [(Vec<u8>, Parse); 3] = [
        (MASTER.public_key().as_bytes().to_vec(), |bytes| {
            MasterPublicKey::from_bytes(bytes).err()
        }),
        (MASTER.to_bytes().to_vec(), |bytes| {
            MasterSecretKey::from_bytes(bytes).err()
        }),
        (MASTER.extract(b"alice").to_bytes().to_vec(), |bytes| {
            IdentityKey::from_bytes(bytes).err()
        }),
    ];
    for (at, (bytes, parse)) in kinds.iter().enumerate() {
        assert!(matches!(parse(&[]), Some(Error::WrongKind(_))));
        assert!(matches!(
            parse(&kinds[(at + 1) % 3].0),
            Some(Error::WrongKind(_))
        ));
        assert!(matches!(
            parse(&bytes[..bytes.len() - 1]),
            Some(Error::Damaged(_))
        ));
        assert!(matches!(
            parse(&[bytes, &[0][..]].concat()),
            Some(Error::Damaged(_))
        ));
        let mut altered = bytes.clone();
        altered[bytes.len() - 3..].fill(0xff);
        assert!(matches!(
            parse(&altered),
            Some(Error::Damaged(_) | Error::NotReproduced)
        ));
        altered[4] = 2;
        assert!(matches!(parse(&altered), Some(Error::Version(_, 2))));
    }
}
