//! Display names, avatars, groups' images and the names of devices.

use img_parts::png::{Png, PngChunk};

use super::*;

fn png(filler: u8, bytes: usize) -> Image {
    let mut png = Png::from_bytes(b"\x89PNG\r\n\x1a\n"[..].into()).unwrap();
    png.chunks_mut()
        .push(PngChunk::new(*b"IDAT", vec![filler; bytes - 20].into()));
    let data = png.encoder().bytes().to_vec();
    Image {
        media_type: "image/png".into(),
        data,
    }
}

async fn call_self(api: &mut Api, name: &str) {
    ok!(api.update_profile(UpdateProfileRequest {
        display_name: name.to_owned()
    }));
    sync(api).await;
}

async fn shown(api: &mut Api, group: &str) -> Vec<String> {
    let members = show(api, group).await.1.into_iter();
    members.map(|it| it.display_name).collect()
}

#[tokio::test]
async fn names_and_avatars_reach_members_and_later_joiners_but_no_stranger() {
    let world = World::new().await;
    let ([_first, second], mut alice, mut bob, group) = world.pair().await;
    let set = ok!(bob.update_profile(UpdateProfileRequest {
        display_name: "  Bob\u{a0} Ünal\n".to_owned(),
        avatar: png(1, (256 << 10) - 1)
    }));
    let set = set.profile.unwrap();
    assert_eq!(set.display_name, "Bob Ünal");
    assert_eq!(profile(&mut bob).await.as_ref(), Some(&set));
    sync(&mut bob).await;
    assert_eq!(
        shown(&mut alice, &group).await,
        ["alice", "bob"],
        "it is a request"
    );

    let mut events = read(&mut alice, &group, 0, true).await;
    let sent = send(&mut bob, &group, "hello").await;
    assert_eq!(
        wait_for(&mut events, pick!(ProfileChanged)).await.name,
        "bob"
    );
    let message = get(&mut alice, &group, &sent.id).await;
    assert_eq!(
        (&*message.display_name, &message.avatar),
        ("Bob Ünal", &set.avatar)
    );
    assert_eq!(show(&mut alice, &group).await.0.unread, 1);

    // Bob says nothing more, and is not even online.
    stop(second).await;
    let (_third, mut carol) = world.user("carol").await;
    ok!(alice.add_members(AddMembersRequest {
        group: &group,
        names: ["carol".into()]
    }));
    sync(&mut alice).await;
    let members = show(&mut carol, &group).await.1;
    assert_eq!(
        (&*members[1].display_name, &members[1].avatar),
        ("Bob Ünal", &set.avatar)
    );
    let id = set.avatar.unwrap();
    assert!(
        ok!(carol.get_image(GetImageRequest { id: &id })).image == Some(png(1, (256 << 10) - 1))
    );

    let (_second, mut bob) = serve(&world.home("bob")).await;
    let direct = ok!(bob.open_direct(OpenDirectRequest { name: "carol" })).group;
    ok!(bob.update_profile(UpdateProfileRequest {
        avatar: png(2, 100)
    }));
    sync(&mut bob).await;
    let direct = show(&mut carol, &direct).await.0;
    assert_eq!((&*direct.title, &*direct.display_name), ("bob", "Bob Ünal"));
    let image = ok!(carol.get_image(GetImageRequest {
        id: direct.image.unwrap()
    }))
    .image;
    assert_eq!(image, Some(png(2, 100)));
    assert_eq!(
        no!(carol.get_image(GetImageRequest { id: &id })),
        Reason::Attachment
    );
    let blobs = std::fs::read_dir(world.folder.path().join("relay/blobs")).unwrap();
    assert_eq!(blobs.count(), 1, "the first avatar is deleted");

    ok!(bob.update_profile(UpdateProfileRequest {
        display_name: String::new(),
        avatar: Image::default()
    }));
    sync(&mut bob).await;
    let bare = show(&mut alice, &group).await.1.remove(1);
    assert_eq!((&*bare.display_name, bare.avatar), ("bob", None));
}

#[tokio::test]
async fn a_display_name_cannot_pass_for_another_account() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (_third, mut mallory) = world.user("mallory").await;
    ok!(bob.accept_group(AcceptGroupRequest { group: &group }));
    call_self(&mut bob, "Bob Miller").await;
    call_self(&mut alice, "Alice").await;
    assert_eq!(shown(&mut alice, &group).await, ["Alice", "Bob Miller"]);

    // She shares no group with Bob.
    let direct = ok!(mallory.open_direct(OpenDirectRequest { name: "alice" })).group;
    for fake in ["bob", "support", "Bob MiIIer", "B\u{43e}b Miller"] {
        call_self(&mut mallory, fake).await;
        let seen = show(&mut alice, &direct).await.0.display_name;
        assert_eq!(seen, format!("{fake} (@mallory)"));
    }
    let svg = Image {
        media_type: "image/png".into(),
        data: b"<svg onload='x'/>".into(),
    };
    assert_eq!(
        no!(mallory.update_profile(UpdateProfileRequest { avatar: svg })),
        Reason::Invalid
    );
    assert_eq!(
        no!(mallory.update_profile(UpdateProfileRequest {
            avatar: png(0, 256 << 10)
        })),
        Reason::Limit
    );
    assert_eq!(
        no!(mallory.update_profile(UpdateProfileRequest {
            display_name: "Bob (@bob)".to_owned()
        })),
        Reason::Invalid
    );
}

#[tokio::test]
async fn an_accounts_devices_share_its_card_and_their_names() {
    let world = World::new().await;
    let (_daemons, mut phone, mut bob, group) = world.pair().await;
    call_self(&mut phone, "Alice Adams").await;
    ok!(phone.name_device(NameDeviceRequest { name: "My phone" }));
    let (_third, mut laptop) = world.recover(&mut phone, "laptop").await;
    settle(&mut [&mut phone, &mut laptop]).await;
    let own = profile(&mut laptop).await.unwrap();
    assert_eq!(own.display_name, "Alice Adams");
    ok!(phone.name_device(NameDeviceRequest {
        device: own.device,
        name: "Work"
    }));
    call_self(&mut laptop, "Alice Baker").await;
    settle(&mut [&mut phone, &mut laptop]).await;
    let devices = ok!(laptop.list_devices(ListDevicesRequest {}))
        .devices
        .into_iter();
    let mut names = Vec::from_iter(devices.map(|it| (it.this_device, it.name)));
    names.sort();
    assert_eq!(names, [(false, "My phone".into()), (true, "Work".into())]);
    assert_eq!(
        profile(&mut phone).await.unwrap().display_name,
        "Alice Baker"
    );
    assert_eq!(shown(&mut bob, &group).await[0], "Alice Baker");
    let other = profile(&mut bob).await.unwrap().device;
    assert_eq!(
        no!(phone.name_device(NameDeviceRequest {
            device: other,
            name: "x"
        })),
        Reason::Invalid
    );
}

#[tokio::test]
async fn an_admin_gives_a_group_an_image_that_joiners_get() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let (_third, mut carol) = world.user("carol").await;
    assert_eq!(
        no!(bob.update_group(UpdateGroupRequest {
            group: &group,
            image: png(1, 50)
        })),
        Reason::NotAdmin
    );
    let mut events = read(&mut bob, &group, 0, true).await;
    ok!(alice.update_group(UpdateGroupRequest {
        group: &group,
        image: png(7, 5_000)
    }));
    assert!(wait_for(&mut events, pick!(Updated)).await.image);
    ok!(alice.add_members(AddMembersRequest {
        group: &group,
        names: ["carol".into()]
    }));
    let id = show(&mut carol, &group).await.0.image.unwrap();
    assert_eq!(
        ok!(carol.get_image(GetImageRequest { id: id })).image,
        Some(png(7, 5_000))
    );
    ok!(alice.update_group(UpdateGroupRequest {
        group: &group,
        image: Image::default()
    }));
    assert_eq!(show(&mut carol, &group).await.0.image, None);
}
