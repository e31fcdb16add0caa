//! Accounts, invites, devices and key packages.

use sheaf_proto::{AccountId, DeviceId, wire};

use super::{Handle, Handles, conflicts, race};
use crate::storage::*;

fn account(name: &str) -> Account {
    Account {
        name: name.into(),
        ..Account::default()
    }
}

fn sign_up(id: u8, name: &str, skeleton: u8) -> Update {
    Update {
        account: Some(Swap::new([id; 32].into(), None, account(name))),
        naming: Some(Naming::Take([skeleton; 32])),
        ..Update::default()
    }
}

fn invite(used: u32) -> Invite {
    Invite {
        used,
        ..Invite::default()
    }
}

pub(super) async fn a_name_has_one_owner_until_it_is_dropped(handles: Handles) {
    let owner = race(&handles, async |it, id| {
        it.update(sign_up(id, "zoë", id)).await
    })
    .await;
    let [storage, other] = &handles;
    conflicts(storage.update(sign_up(9, "zoe", owner)).await);
    let named = async || {
        let names = vec![None, "zoë".parse().ok(), "zoe".parse().ok()];
        other.accounts_named(names).await.unwrap()
    };
    assert_eq!(named().await, [None, Some(account("zoë")), None]);

    let id = AccountId::from([owner; 32]);
    let ended = |status: AccountStatus| Account {
        status: status.into(),
        ..Account::default()
    };
    let change = |old, new, naming| Update {
        account: Some(Swap::new(id, Some(old), new)),
        naming,
        ..Update::default()
    };
    let deleting = ended(AccountStatus::Deleting);
    storage
        .update(change(
            account("zoë"),
            deleting.clone(),
            Some(Naming::Drop(None)),
        ))
        .await
        .unwrap();
    assert_eq!(named().await, [None, None, None]);
    assert_eq!(other.deleting().await.unwrap(), [id]);
    assert!(other.skeleton_taken([owner; 32]).await.unwrap());
    conflicts(
        storage
            .update(change(account("zoë"), account("zoë"), None))
            .await,
    );
    storage
        .update(change(deleting, ended(AccountStatus::Deleted), None))
        .await
        .unwrap();
    assert_eq!(other.deleting().await.unwrap(), []);
    assert_eq!(
        other.account(id).await.unwrap(),
        Some(ended(AccountStatus::Deleted))
    );

    storage.update(sign_up(9, "zoë", 9)).await.unwrap();
    let mut free = change(
        account("zoë"),
        ended(AccountStatus::Deleted),
        Some(Naming::Drop(Some([9; 32]))),
    );
    free.account.as_mut().unwrap().id = [9; 32].into();
    storage.update(free).await.unwrap();
    assert!(!other.skeleton_taken([9; 32]).await.unwrap());
}

pub(super) async fn an_update_is_all_or_nothing(handles: Handles) {
    for used in 0..3 {
        let first = 8 * used as u8;
        let register = async |storage: &Handle, number: u8| {
            let id = first + number;
            let old = (used > 0).then(|| invite(used));
            let update = Update {
                invite: Some(Swap::new([1; 12], old, invite(used + 1))),
                devices: vec![Swap::new([id; 32].into(), None, Device::default())],
                ..sign_up(id, &format!("user{id}"), id)
            };
            storage.update(update).await
        };
        let (winner, storage) = (first + race(&handles, register).await, &handles[0]);
        let ids = (first..first + 8).map(|id| [id; 32].into());
        let devices = storage.devices(ids.collect()).await.unwrap();
        for (id, device) in (first..).zip(devices) {
            let account = storage.account([id; 32].into()).await.unwrap();
            let skeleton = storage.skeleton_taken([id; 32]).await.unwrap();
            assert_eq!(
                [device.is_some(), account.is_some(), skeleton],
                [id == winner; 3]
            );
        }
        assert_eq!(
            storage.invite([1; 12]).await.unwrap(),
            Some(invite(used + 1))
        );
    }
}

pub(super) async fn listings_go_by_bytes([storage, other]: Handles) {
    for (id, name) in [(0xff, "é"), (0, "b"), (0x80, "a-z"), (7, "ab"), (8, "z")] {
        let invite = Some(Swap::new([id; 12], None, invite(id.into())));
        storage
            .update(Update {
                invite,
                ..sign_up(id, name, id)
            })
            .await
            .unwrap();
    }
    let names = async |after: &str, limit| other.accounts_after(after.into(), limit).await.unwrap();
    assert_eq!(
        names("", 9).await,
        ["a-z", "ab", "b", "z", "é"].map(account)
    );
    assert_eq!(names("ab", 2).await, ["b", "z"].map(account));
    assert_eq!(names("z\0", 9).await, [account("é")]);
    let listed = |id: u8| ([id; 12], invite(id.into()));
    assert_eq!(
        other.invites_after(None, 2).await.unwrap(),
        [0, 7].map(listed)
    );
    assert_eq!(
        other.invites_after(Some([8; 12]), 9).await.unwrap(),
        [0x80, 0xff].map(listed)
    );
}

pub(super) async fn a_package_is_handed_out_once(handles: Handles) {
    let ([storage, other], id) = (&handles, DeviceId::from([1; 32]));
    let stock = |hashes: &[u8]| {
        let offer = |&hash| Offer {
            hash: vec![hash],
            ..Offer::default()
        };
        Stock {
            one_time: hashes.iter().map(offer).collect(),
            ..Stock::default()
        }
    };
    let publish = Update {
        stocks: vec![Swap::new(id, None, stock(&[1, 2, 3]))],
        published: [1, 2, 3]
            .map(|hash| (id, vec![hash], wire::KeyBundle::default()))
            .into(),
        ..Update::default()
    };
    storage.update(publish).await.unwrap();
    let claim = || Update {
        stocks: vec![Swap::new(id, Some(stock(&[1, 2, 3])), stock(&[3]))],
        handed_out: vec![(id, vec![1], 100)],
        ..Update::default()
    };
    race(&handles, async |it, _| it.update(claim()).await).await;
    assert_eq!(other.stock(id).await.unwrap(), Some(stock(&[3])));

    use Package::{HandedOut, Held, Unknown};
    let packages = async || {
        other
            .packages([1, 2, 3].map(|it| (id, vec![it])).into())
            .await
            .unwrap()
    };
    storage.expire_packages(100).await.unwrap();
    assert!(matches!(
        packages().await[..],
        [HandedOut, Unknown, Held(_)]
    ));
    storage.expire_packages(101).await.unwrap();
    assert!(matches!(packages().await[..], [Unknown, Unknown, Held(_)]));
}

pub(super) async fn a_revocation_is_listed_until_it_is_announced([storage, other]: Handles) {
    let revocation = |byte| wire::Revocation {
        device_key: vec![byte],
        ..Default::default()
    };
    for byte in [2, 1] {
        let revocation = Some(([byte; 32].into(), revocation(byte)));
        storage
            .update(Update {
                revocation,
                ..Update::default()
            })
            .await
            .unwrap();
    }
    assert_eq!(other.unannounced().await.unwrap(), [1, 2].map(revocation));
    storage.announced([1; 32].into()).await.unwrap();
    assert_eq!(other.unannounced().await.unwrap(), [revocation(2)]);
}

pub(super) async fn each_head_of_the_log_of_keys_has_one_writer(handles: Handles) {
    let head = |number, time| SignedHead {
        head: wire::DirectoryHead {
            number,
            ..Default::default()
        },
        time,
        changes: Vec::new(),
    };
    let winner = race(&handles, async |it, n| {
        it.append_head(head(1, n.into())).await
    })
    .await;
    let last = HEADS_PER_READ as u64 + 1;
    for number in 2..=last {
        handles[0].append_head(head(number, 0)).await.unwrap();
    }
    let first = handles[1].heads_after(0).await.unwrap();
    assert_eq!(
        (first.len(), &first[0]),
        (HEADS_PER_READ, &head(1, winner.into()))
    );
    assert_eq!(
        handles[1].heads_after(last - 1).await.unwrap(),
        [head(last, 0)]
    );
    assert_eq!(handles[1].heads_after(last).await.unwrap(), []);
}
