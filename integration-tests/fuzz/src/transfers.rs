//! What comes with an attachment, and what links a device.

use std::{
    path::{Component, Path},
    sync::LazyLock,
};

use prost::Message;
use rand::{SeedableRng, rngs::StdRng};
use sheaf_proto::{Invite, wire};
use sheaf_sdk::{
    LinkOffer,
    testing::{open_attachment, safe_name, seal_attachment},
};

use crate::table::REALM;

crate::declare! {
    file_name, 10_000, ["plan.pdf", "報告 2026.tar.gz", "con tract", &*"é".repeat(99)];
    attachment, 3_000, [[FILE.0.encode_length_delimited_to_vec(), FILE.1.clone()].concat()];
    link, 6_000, [LINK.clone(), format!("<{}>\n", *LINK)];
    link_frame, 400, (0..3).map(|at| [&[at as u8], &FRAMES[at][..]].concat());
}

const CONTENT: &[u8] = b"the content of a file";

static FILE: LazyLock<(wire::Attachment, Vec<u8>)> =
    LazyLock::new(|| seal_attachment(CONTENT, &mut StdRng::seed_from_u64(1)).unwrap());

static LINK: LazyLock<String> = LazyLock::new(|| {
    let invite = Invite::new(
        vec!["relay.example:7443".into()],
        vec![9; 32],
        Some([7; 32]),
    );
    invite
        .unwrap()
        .to_string()
        .replacen("sheaf", "sheaf-link", 1)
});

/// The three frames of a key agreement.
static FRAMES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let mut frames = Vec::new();
    agree(|frame| {
        frames.push(frame.clone());
        frame
    });
    frames
});

/// Accepts a name that is safe as it is.
fn file_name(input: &[u8]) -> bool {
    let name = String::from_utf8_lossy(input);
    let safe = safe_name(&name);
    let components = Vec::from_iter(Path::new(&safe).components());
    assert_eq!(components, [Component::Normal(safe.as_ref())]);
    assert!(safe.len() <= 200 && !safe.starts_with(['.', '-']));
    assert!(!safe.contains(|it: char| it.is_control() || it == '\\'));
    assert_eq!(safe_name(&safe), safe);
    safe == name
}

/// A description, and then the blob.
fn attachment(mut input: &[u8]) -> bool {
    let Ok(description) = wire::Attachment::decode_length_delimited(&mut input) else {
        return false;
    };
    let opened = open_attachment(&description, input).unwrap();
    opened
        .map(|it| assert_eq!((&*it, input), (CONTENT, &*FILE.1)))
        .is_some()
}

fn link(input: &[u8]) -> bool {
    let read = LinkOffer::reread(&String::from_utf8_lossy(input));
    read.map(|it| assert_eq!(LinkOffer::reread(&it), Ok(it)))
        .is_ok()
}

/// The number of a frame, and what arrives in its place.
fn link_frame(input: &[u8]) -> bool {
    let Some((&at, forged)) = input.split_first() else {
        return false;
    };
    let (at, mut numbers) = (usize::from(at) % 3, 0..);
    let codes = agree(|frame| {
        if numbers.next() == Some(at) {
            forged.to_vec()
        } else {
            frame
        }
    });
    assert_eq!(codes.is_some(), forged == FRAMES[at]);
    codes
        .map(|[new, existing]| assert_eq!(new, existing))
        .is_some()
}

fn agree(pipe: impl FnMut(Vec<u8>) -> Vec<u8>) -> Option<[String; 2]> {
    LinkOffer::agree(&REALM, &LINK, &mut StdRng::seed_from_u64(2), pipe).ok()
}
