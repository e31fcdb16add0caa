use std::cell::{Cell, RefCell};

use tokio::io::split;

use super::*;
use crate::dh::{DhKey, POINT_LEN};
use crate::hybrid;
use crate::identity::Identity;

#[track_caller]
fn assert_says<T: std::fmt::Debug>(outcome: Result<T, Error>, text: &str) {
    let said = outcome.unwrap_err().to_string();
    assert!(said.contains(text), "{said}");
}

/// Each of these servers shows the right credentials, and lacks one of the two secrets.
#[tokio::test]
async fn an_impostor_with_one_of_the_two_keys_fails() {
    let site = Site::new();
    let wrong_identity_keys = [
        site.extract(&MASTER, "other.example"),
        Site::new().extract(&MASTER, NAME),
        site.extract(&OTHER_MASTER, NAME),
    ];
    let mut impostors = Vec::from(wrong_identity_keys.map(|wrong| {
        let mut server = site.server();
        server.identity_key = wrong.key;
        server
    }));
    // The key generator itself. It knows the certificate's point, but not its logarithm.
    let (mut generator, mut guess) = (site.server(), DhKey::generate());
    guess.point = generator.dh_key.point;
    generator.dh_key = guess;
    impostors.push(generator);

    for impostor in &impostors {
        for client in site.clients() {
            let (connected, accepted) = shake(&client, impostor).await;
            assert!(matches!(accepted, Err(Error::Authentication)));
            assert_says(connected, "its name, certificate or master key is another");
        }
    }
}

#[tokio::test]
async fn a_client_names_a_wrong_identity_or_master_key() {
    let site = Site::new();
    let [plain, mpk, pdk] = site.clients();
    for (key, cause) in [
        (site.extract(&MASTER, "other.example"), "for another name"),
        (site.extract(&OTHER_MASTER, NAME), "from another master key"),
    ] {
        let server = site.serve(key).unwrap();
        assert_says(shake(&plain, &server).await.0, cause);
        assert_says(shake(&mpk, &server).await.0, cause);
        assert_says(shake(&pdk, &server).await.0, "refused the KEMTLS handshake");
    }
}

#[tokio::test]
async fn a_wrong_certificate_fails() {
    let [plain, mpk, pdk] = Site::new().clients();
    let expire = |it: &mut CertificateParams| it.not_after = rcgen::date_time_ymd(2001, 1, 1);
    for site in [
        Site::with(p256(), &authority(), |_| ()),
        Site::with(p256(), &AUTHORITY, expire),
    ] {
        let server = site.server();
        assert_says(shake(&plain, &server).await.0, "certificate is refused");
        assert_says(shake(&mpk, &server).await.0, "certificate is refused");
        assert_says(shake(&pdk, &server).await.0, "refused the KEMTLS handshake");
    }
    let (near, far) = duplex(1 << 16);
    let (stranger, server) = (name("stranger.example"), Site::new().server());
    let (connected, _) = tokio::join!(plain.connect(&stranger, near), server.accept(far));
    assert_says(connected, "not valid for name");
}

#[tokio::test]
async fn without_a_fingerprint_the_master_key_must_be_signed() {
    let (trusting, mut server) = (client(Form::Mpk(None)), Site::new().server());
    shake(&trusting, &server).await.0.unwrap();
    let end = server.mpk.len() - 2 - 64;
    server.mpk[end - MasterPublicKey::LEN..end]
        .copy_from_slice(OTHER_MASTER.public_key().as_bytes());
    assert_says(shake(&trusting, &server).await.0, "has not signed");
}

/// Flips the lowest bit of byte `at` of record `index`. Gives the records' lengths, and whether
/// the client and the server succeeded.
async fn altered(
    client: &Client,
    server: &Server,
    index: usize,
    at: usize,
) -> (Vec<usize>, [bool; 2]) {
    let lengths = RefCell::new(Vec::new());
    let change = |record: &mut Vec<u8>| {
        if lengths.borrow().len() == index {
            record[at] ^= 1;
        }
        lengths.borrow_mut().push(record.len());
    };
    let ((near, left), (right, far)) = (duplex(1 << 16), duplex(1 << 16));
    let ((from_client, to_client), (from_server, to_server)) = (split(left), split(right));
    let (connected, accepted, (), ()) = tokio::join!(
        async { client.connect(&name(NAME), near).await.is_ok() },
        async { server.accept(far).await.is_ok() },
        forward(from_client, to_server, &change),
        forward(from_server, to_client, &change),
    );
    (lengths.take(), [connected, accepted])
}

#[tokio::test]
async fn an_altered_handshake_fails() {
    let site = Site::new();
    let server = site.server();
    for (client, records) in site.clients().iter().zip([6, 6, 4]) {
        let (lengths, untouched) = altered(client, &server, usize::MAX, 0).await;
        assert_eq!((lengths.len(), untouched), (records, [true; 2]));
        for (index, len) in lengths.into_iter().enumerate() {
            // The header, the version and the form, then a byte of every key, point and tag.
            for at in (0..5).chain((5..len).rev().step_by(if len > 64 { 31 } else { 8 })) {
                let (_, succeeded) = altered(client, &server, index, at).await;
                // Whoever sends the last record cannot know its fate.
                let expected = usize::from(index == records - 1);
                let count = succeeded.iter().filter(|&&ok| ok).count();
                assert_eq!(count, expected, "byte {at} of record {index}");
            }
        }
    }
}

#[tokio::test]
async fn a_replayed_client_fails() {
    let site = Site::new();
    let server = site.server();
    for client in site.clients() {
        let recorded = Cell::new(Vec::new());
        let record =
            |record: &mut Vec<u8>| recorded.set([recorded.take(), record.clone()].concat());
        let ((near, left), (right, far)) = (duplex(1 << 16), duplex(1 << 16));
        let ((from_client, to_client), (from_server, to_server)) = (split(left), split(right));
        tokio::join!(
            async { drop(client.connect(&name(NAME), near).await.unwrap()) },
            async { drop(server.accept(far).await.unwrap()) },
            forward(from_client, to_server, &record),
            forward(from_server, to_client, &|_| ()),
        );
        let (mut near, far) = duplex(1 << 16);
        near.write_all(&recorded.take()).await.unwrap();
        assert!(matches!(
            server.accept(far).await,
            Err(Error::Authentication)
        ));
    }
}

#[tokio::test]
async fn other_protocols_and_versions_are_refused_at_once() {
    let server = Site::new().server();
    let cases: [(&[u8], &str, u8); 4] = [
        (b"GET / HTTP/1.1\r\n", "unexpected kind", 1),
        (&[FIRST_BYTE, 0xff, 0xff], "too long", 1),
        (&[FIRST_BYTE, 0, 2, 1, 0], "too short", 1),
        (&[FIRST_BYTE, 0, 1, 2], "version 2", 2),
    ];
    for (bytes, cause, alert) in cases {
        let (mut near, far) = duplex(64);
        near.write_all(bytes).await.unwrap();
        assert_says(server.accept(far).await, cause);
        assert_eq!(raw_record(&mut near).await.unwrap()[3..], [alert]);
    }
}

#[test]
fn halves_of_two_hybrid_ciphertexts_do_not_mix() {
    let site = Site::new();
    let (server, identity) = (
        site.server(),
        Identity::new(&name(NAME), &site.certificate).unwrap(),
    );
    let open = |it: &[u8]| {
        hybrid::decapsulate(&server.dh_key, &server.identity_key, it.try_into().unwrap())
    };
    let [(key, first), (_, second)] =
        [(); 2].map(|()| hybrid::encapsulate(MASTER.public_key(), &identity).unwrap());
    assert_eq!(open(&first).unwrap(), key);
    for cut in [POINT_LEN, hybrid::CIPHERTEXT_LEN - 32] {
        let mixed = [&first[..cut], &second[cut..]].concat();
        assert!(matches!(open(&mixed), Err(Error::Authentication)));
    }
}

#[test]
fn keys_that_do_not_belong_together_are_refused() {
    let (site, other) = (Site::new(), Site::new());
    let key = || site.extract(&MASTER, NAME);
    let chain = |len| vec![site.certificate.clone(); len];
    assert_says(other.serve(key()), "another certificate's key");
    assert_says(
        Server::new(chain(1), &other.key, key()),
        "not the certificate's",
    );
    assert_says(Server::new(chain(0), &site.key, key()), "no certificate");
    assert_says(Server::new(chain(9), &site.key, key()), "at most 8");
    let extract = |host, site: &Site| ServerKey::extract(&MASTER, &name(host), &site.certificate);
    assert_says(extract("stranger.example", &site), "not valid for name");
    let p384 = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    assert_says(
        extract(NAME, &Site::with(p384, &AUTHORITY, |_| ())),
        "not on P-256",
    );

    let mut bytes = key().to_bytes();
    assert_eq!(bytes, site.extract(&MASTER, "Relay.EXAMPLE").to_bytes());
    site.serve(ServerKey::from_bytes(&bytes).unwrap()).unwrap();
    assert_says(ServerKey::from_bytes(&bytes[..100]), "damaged");
    assert_says(ServerKey::from_bytes(&bytes[1..]), "not an identity key");
    bytes[4] = 2;
    assert_says(ServerKey::from_bytes(&bytes), "version 2");
}
