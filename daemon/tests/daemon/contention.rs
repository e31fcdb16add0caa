//! Calls that meet a slow upload.

use sheaf_proto::Invite;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_util::sync::CancellationToken;

use super::{
    attachments::{requests, upload},
    *,
};

/// Once armed, a connection stalls after this many bytes towards the relay, until it is released.
const ALLOWANCE: usize = 100_000;

/// A way to the relay on which uploads get stuck.
#[derive(Clone)]
struct Bottleneck {
    address: String,
    armed: CancellationToken,
    stalled: CancellationToken,
    released: CancellationToken,
}

impl Bottleneck {
    async fn before(relay: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let this = Self {
            address: listener.local_addr().unwrap().to_string(),
            armed: CancellationToken::new(),
            stalled: CancellationToken::new(),
            released: CancellationToken::new(),
        };
        let (shared, port) = (this.clone(), relay.local_addr().port());
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(shared.clone().carry(near, port));
            }
        });
        this
    }

    fn invite(&self, relay: &Server) -> String {
        let direct: Invite = relay.invite(1).unwrap().parse().unwrap();
        let (token, authority) = (direct.token().to_vec(), direct.authority().copied());
        let invite = Invite::new(vec![self.address.clone()], token, authority);
        invite.unwrap().to_string()
    }

    async fn carry(self, near: TcpStream, port: u16) -> io::Result<()> {
        let far = TcpStream::connect(("127.0.0.1", port)).await?;
        let ((mut from_near, mut to_near), (mut from_far, mut to_far)) =
            (near.into_split(), far.into_split());
        tokio::spawn(async move { io::copy(&mut from_far, &mut to_near).await });
        let (mut buffer, mut carried) = (vec![0; 16 << 10], 0);
        while carried < ALLOWANCE {
            let count = from_near.read(&mut buffer).await?;
            if count == 0 {
                return Ok(());
            }
            to_far.write_all(&buffer[..count]).await?;
            carried += if self.armed.is_cancelled() { count } else { 0 };
        }
        self.stalled.cancel();
        self.released.cancelled().await;
        io::copy(&mut from_near, &mut to_far).await.map(drop)
    }
}

#[tokio::test]
async fn a_message_that_waits_behind_an_upload_holds_up_no_other_call() {
    let world = World::new().await;
    let way = Bottleneck::before(&world.relay).await;
    let mut config = Config::new(world.home("alice"));
    config.timeout = Some(Duration::from_secs(600));
    let _daemon = Daemon::start(config).await.unwrap();
    let mut api = connect(&world.home("alice")).await;
    let first = ok!(api.init(InitRequest {
        name: "alice",
        invite: way.invite(&world.relay)
    }));
    let group = create(&mut api, "notes", &[]).await;
    sync(&mut api).await;

    way.armed.cancel();
    let (mut uploader, mut sender, place) = (api.clone(), api.clone(), group.clone());
    let file = requests(&group, "file", &[7; 2 * ALLOWANCE]);
    tokio::spawn(async move { upload(&mut uploader, file).await });
    soon(way.stalled.cancelled()).await;
    let behind = tokio::spawn(async move { send(&mut sender, &place, "behind").await });
    soon(async {
        let request = || ListMessagesRequest {
            group: group.clone(),
            ..Default::default()
        };
        while api
            .list_messages(request())
            .await
            .unwrap()
            .into_inner()
            .messages
            .len()
            < 2
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;

    // With a new invite, `Init` asks the relay, and so waits on the same connection.
    let (mut attacher, invite) = (api.clone(), way.invite(&world.relay));
    let again = async {
        ok!(attacher.init(InitRequest {
            name: "alice",
            invite: invite
        }))
    };
    let meanwhile = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        ok!(api.set_passphrase(SetPassphraseRequest { remove: true }));
        assert_eq!(profile(&mut api).await, first.profile);
        assert!(!behind.is_finished());
        way.released.cancel();
    };
    assert_eq!(tokio::join!(again, meanwhile).0, first);
    assert!(behind.await.unwrap().seq.is_some());
}
