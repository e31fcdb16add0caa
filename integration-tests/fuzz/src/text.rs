//! What people type or paste. Whatever is accepted must read back as itself.

use sheaf_proto::{Invite, Name};
use sheaf_sdk::RecoveryPhrase;

crate::declare! {
    invite, 18_000, [sample_invite(), "<sheaf://a:1/AA>\n".to_owned()];
    name, 18_000, ["alice", " @Zoë", "山田たろう", "प्रिया", "ｍｅｍｂｅｒ-017"];
    recovery_phrase, 12_000, ["abandon ".repeat(23) + "art", "ZOO\n".repeat(23) + "vote"];
}

fn invite(input: &[u8]) -> bool {
    let parsed = String::from_utf8_lossy(input).parse::<Invite>();
    parsed
        .map(|invite| assert_eq!(invite.to_string().parse(), Ok(invite)))
        .is_ok()
}

fn name(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let skeleton = Name::skeleton(&text);
    assert!(!skeleton.chars().any(char::is_control));
    let check = |name: Name| {
        assert!(
            !name
                .as_str()
                .chars()
                .any(|it| it.is_control() || it.is_whitespace())
        );
        assert_eq!(name.as_str().parse(), Ok(name.clone()));
    };
    text.parse().map(check).is_ok()
}

fn recovery_phrase(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let check = |phrase: RecoveryPhrase| {
        let clean: RecoveryPhrase = phrase.words().join(" ").parse().unwrap();
        assert_eq!(clean.words(), phrase.words());
        // Whatever is around them, the words are the ones that were typed.
        let typed = sheaf_proto::fold(&text).replace(|it: char| !it.is_ascii_alphabetic(), "");
        assert!(phrase.words().iter().all(|word| typed.contains(word)));
    };
    text.parse().map(check).is_ok()
}

fn sample_invite() -> String {
    let addresses = vec![
        "relay.example:7443".into(),
        "[::1]:1".into(),
        "ws:localhost:2".into(),
    ];
    Invite::new(addresses, vec![0xfb; 20], Some([7; 32]))
        .unwrap()
        .to_string()
}
