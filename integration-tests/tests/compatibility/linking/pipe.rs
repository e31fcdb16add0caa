//! Either end of a link's pipe, written from `docs/devices.md` and without the SDK. Like a device of
//! version 1 in its default build, it offers no extension.

use futures_util::{StreamExt, stream::BoxStream};
use prost::Message;
use sheaf_crypto::{Secret, aead, hash, kdf, xwing};
use sheaf_load::raw::Raw;
use sheaf_proto::{
    Realm,
    wire::{self, link_message::Kind},
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

const FROM_NEW: &str = "link-from-new";
const FROM_EXISTING: &str = "link-from-existing";

/// One end of a pipe at the relay, before the devices have agreed on keys.
pub(super) struct Pipe {
    realm: Realm,
    secret: Vec<u8>,
    to: mpsc::UnboundedSender<Vec<u8>>,
    from: BoxStream<'static, Vec<u8>>,
}

/// One end of a pipe whose frames are sealed.
pub(super) struct Tunnel {
    pipe: Pipe,
    root: Secret,
    /// The label of each direction's key, and how many frames have gone that way.
    sending: (&'static str, u64),
    receiving: (&'static str, u64),
}

impl Pipe {
    /// Opens the pipe of a link, as the existing device does.
    pub(super) async fn open(raw: &Raw, secret: &[u8]) -> Self {
        let (to, requests) = requests(secret);
        let requests = requests.map(|(id, frame)| wire::OpenPipeRequest { id, frame });
        let responses = raw.relay().open_pipe(raw.request(requests)).await.unwrap();
        let from = responses.into_inner().map(|it| it.unwrap().frame).boxed();
        let mut pipe = Self::new(raw, secret, to, from);
        // An empty frame says that the pipe is open.
        assert!(pipe.receive().await.is_empty());
        pipe
    }

    /// Joins the pipe of a link, as the new device does.
    pub(super) async fn join(raw: &Raw, secret: &[u8]) -> Self {
        let (to, requests) = requests(secret);
        let requests = requests.map(|(id, frame)| wire::JoinPipeRequest { id, frame });
        let responses = raw.relay().join_pipe(requests).await.unwrap();
        let from = responses.into_inner().map(|it| it.unwrap().frame).boxed();
        Self::new(raw, secret, to, from)
    }

    /// Agrees on keys as the new device.
    pub(super) async fn call(mut self) -> Tunnel {
        let key = xwing::SecretKey::from_seed(&Secret::random(&mut rand::rng()));
        let reveal = rand::random::<[u8; 32]>().to_vec();
        let hello = wire::LinkHello {
            version: 1,
            key: key.public_key().to_bytes(),
            commitment: commitment(&reveal),
            ..Default::default()
        };
        let hello = hello.encode_to_vec();
        self.to.send(hello.clone()).unwrap();
        let answer = self.receive().await;
        let ciphertext = wire::LinkAnswer::decode(&*answer).unwrap().ciphertext;
        let shared = xwing::decapsulate(&key, &ciphertext).unwrap();
        let mut tunnel = self.seal(&shared, [&hello, &answer], [FROM_NEW, FROM_EXISTING]);
        tunnel.send(&encode(Kind::Reveal(reveal)));
        tunnel
    }

    /// Agrees on keys as the existing device. Version 1 answers no other version than its own.
    pub(super) async fn answer(mut self) -> Tunnel {
        let hello = self.receive().await;
        let offered = wire::LinkHello::decode(&*hello).unwrap();
        assert_eq!(offered.version, 1);
        let key = xwing::PublicKey::parse(&offered.key).unwrap();
        let (shared, ciphertext) = xwing::encapsulate(&key, &mut rand::rng());
        let answer = wire::LinkAnswer {
            ciphertext,
            ..Default::default()
        };
        let answer = answer.encode_to_vec();
        self.to.send(answer.clone()).unwrap();
        let mut tunnel = self.seal(&shared, [&hello, &answer], [FROM_EXISTING, FROM_NEW]);
        let Kind::Reveal(reveal) = decode(&tunnel.receive().await) else {
            panic!("the third frame reveals nothing");
        };
        assert_eq!(commitment(&reveal), offered.commitment);
        tunnel
    }

    fn new(
        raw: &Raw,
        secret: &[u8],
        to: mpsc::UnboundedSender<Vec<u8>>,
        from: BoxStream<'static, Vec<u8>>,
    ) -> Self {
        Self {
            realm: raw.identity.realm.clone(),
            secret: secret.to_vec(),
            to,
            from,
        }
    }

    async fn receive(&mut self) -> Vec<u8> {
        self.from.next().await.expect("the other end hung up")
    }

    fn seal(self, shared: &Secret, frames: [&[u8]; 2], labels: [&'static str; 2]) -> Tunnel {
        let transcript = self.realm.encode("link").bytes(frames[0]).bytes(frames[1]);
        let key = [&shared.expose()[..], &self.secret].concat();
        Tunnel {
            root: kdf(&key, "link-root", &transcript.finish()),
            sending: (labels[0], 0),
            receiving: (labels[1], 0),
            pipe: self,
        }
    }
}

impl Tunnel {
    /// What the new device signs to show that it has its key.
    pub(super) fn challenge(&self) -> Vec<u8> {
        let binding = kdf(self.root.expose(), "link-binding", &[]);
        let challenge = self.pipe.realm.encode("link-device");
        challenge.array(binding.expose()).finish()
    }

    pub(super) fn send(&mut self, plaintext: &[u8]) {
        let (key, number) = next_frame(&self.root, &mut self.sending);
        let frame = aead::seal(&key, &number, plaintext, &mut rand::rng());
        self.pipe.to.send(frame).unwrap();
    }

    pub(super) async fn receive(&mut self) -> Vec<u8> {
        let (key, number) = next_frame(&self.root, &mut self.receiving);
        let frame = self.pipe.receive().await;
        aead::open(&key, &number, &frame).unwrap().expose().to_vec()
    }
}

/// The plaintext of a frame.
pub(super) fn encode(kind: Kind) -> Vec<u8> {
    wire::LinkMessage { kind: Some(kind) }.encode_to_vec()
}

pub(super) fn decode(plaintext: &[u8]) -> Kind {
    wire::LinkMessage::decode(plaintext).unwrap().kind.unwrap()
}

/// The id and the frame of each request. Only the first has the id, and it has no frame.
type Requests = BoxStream<'static, (Vec<u8>, Vec<u8>)>;

fn requests(secret: &[u8]) -> (mpsc::UnboundedSender<Vec<u8>>, Requests) {
    let (to, frames) = mpsc::unbounded_channel();
    let id = kdf(secret, "link-pipe", &[]).expose().to_vec();
    let later = UnboundedReceiverStream::new(frames).map(|frame| (Vec::new(), frame));
    (
        to,
        tokio_stream::once((id, Vec::new())).chain(later).boxed(),
    )
}

/// The key and the associated data of the next frame in one direction.
fn next_frame(root: &Secret, (label, count): &mut (&str, u64)) -> (Secret, [u8; 8]) {
    *count += 1;
    (kdf(root.expose(), label, &[]), count.to_be_bytes())
}

fn commitment(reveal: &[u8]) -> Vec<u8> {
    hash("link-commitment", &[reveal]).to_vec()
}

/// The plaintext of every sealed frame that the existing device sent, in order.
#[derive(Message)]
pub(super) struct Transcript {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub(super) frames: Vec<Vec<u8>>,
}
