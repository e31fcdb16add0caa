//! Pipes: what passes through them, and every way in which they end.

use std::{sync::Arc, time::Duration};

use futures_util::{
    StreamExt, TryStreamExt,
    future::join_all,
    stream::{self, BoxStream},
};
use prost::Message;
use rustls::crypto::aws_lc_rs::kx_group;
use sheaf_proto::{Reason, limits::PIECE_BYTES, wire};
use tokio::{
    io::AsyncWriteExt,
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{
    connect::{Served, connector, handshake},
    local::start,
    support::{Answer, Api, Device, call, eventually, past, refused},
};

pub(crate) struct End {
    requests: Option<mpsc::Sender<wire::OpenPipeRequest>>,
    responses: BoxStream<'static, Answer<Vec<u8>>>,
}

const MINUTE: Duration = Duration::from_secs(60);

pub(crate) fn new_id() -> Vec<u8> {
    rand::random::<[u8; 32]>().into()
}

fn requests(
    id: &[u8],
) -> (
    Option<mpsc::Sender<wire::OpenPipeRequest>>,
    BoxStream<'static, wire::OpenPipeRequest>,
) {
    let (sender, mut receiver) = mpsc::channel(1);
    sender
        .try_send(wire::OpenPipeRequest {
            id: id.into(),
            frame: vec![],
        })
        .unwrap();
    (
        Some(sender),
        stream::poll_fn(move |context| receiver.poll_recv(context)).boxed(),
    )
}

impl End {
    pub(crate) async fn open(by: &Device, id: &[u8]) -> Answer<Self> {
        let (requests, stream) = requests(id);
        let responses = call!(by, open_pipe, stream)
            .await?
            .map_ok(|it| it.frame)
            .boxed();
        let mut end = Self {
            requests,
            responses,
        };
        assert_eq!(end.next().await?, Some(vec![]));
        Ok(end)
    }

    async fn join(api: &Api, id: &[u8]) -> Answer<Self> {
        let (requests, stream) = requests(id);
        let stream = stream.map(|it| wire::JoinPipeRequest {
            id: it.id,
            frame: it.frame,
        });
        let responses = api.client.clone().join_pipe(stream).await?.into_inner();
        Ok(Self {
            requests,
            responses: responses.map_ok(|it| it.frame).boxed(),
        })
    }

    /// The opener's end and the joiner's, once they are connected.
    pub(crate) async fn pair(by: &Device, api: &Api) -> (Self, Self) {
        let id = new_id();
        let mut opener = Self::open(by, &id).await.unwrap();
        let joiner = Self::join(api, &id).await.unwrap();
        joiner.tell(&mut opener, b"hello").await;
        (opener, joiner)
    }

    async fn send(&self, frame: &[u8]) {
        self.send_with(vec![], frame.into()).await;
    }

    async fn send_with(&self, id: Vec<u8>, frame: Vec<u8>) {
        let request = wire::OpenPipeRequest { id, frame };
        self.requests.as_ref().unwrap().send(request).await.unwrap();
    }

    async fn tell(&self, other: &mut Self, frame: &[u8]) {
        self.send(frame).await;
        assert!(other.next().await.unwrap().unwrap() == frame);
    }

    pub(crate) async fn next(&mut self) -> Answer<Option<Vec<u8>>> {
        timeout(2 * MINUTE, self.responses.try_next())
            .await
            .expect("a response")
    }
}

async fn try_join_pipe(api: &Api, id: &[u8]) -> Answer<Option<Vec<u8>>> {
    End::join(api, id).await?.next().await
}

#[tokio::test]
async fn one_stranger_joins_and_each_direction_ends_by_itself() {
    let (served, local) = (Served::new().await, start(&Arc::default()).await);
    for api in [&served.api, &local.1] {
        let (alice, id) = (api.user("alice").await, new_id());
        refused(try_join_pipe(api, &id).await, Reason::Gone);
        let mut opener = End::open(&alice, &id).await.unwrap();
        refused(End::open(&alice, &id).await, Reason::Invalid);
        opener.send(b"early").await;
        let mut joiner = End::join(api, &id).await.unwrap();
        assert_eq!(joiner.next().await.unwrap().unwrap(), b"early");
        refused(try_join_pipe(api, &id).await, Reason::Gone);

        opener.send(b"").await;
        opener.tell(&mut joiner, &vec![1; PIECE_BYTES]).await;
        opener.send(b"last").await;
        opener.requests = None;
        assert_eq!(joiner.next().await.unwrap().unwrap(), b"last");
        assert_eq!(joiner.next().await.unwrap(), None);
        joiner.tell(&mut opener, &vec![2; PIECE_BYTES]).await;
        joiner.requests = None;
        assert_eq!(opener.next().await.unwrap(), None);
        refused(try_join_pipe(api, &id).await, Reason::Gone);
    }
}

#[tokio::test]
async fn a_cancelled_call_or_a_lost_connection_is_no_clean_end() {
    // Raw HTTP/2, since the generated client ends its requests when it is dropped.
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        let length = (payload.len() as u32).to_be_bytes();
        [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
    };
    let header = |(name, value): (&str, &str)| {
        [
            &[0, name.len() as u8],
            name.as_bytes(),
            &[value.len() as u8],
            value.as_bytes(),
        ]
        .concat()
    };
    let headers = [
        (":method", "POST"),
        (":scheme", "https"),
        (":path", "/sheaf.v1.RelayService/JoinPipe"),
        ("content-type", "application/grpc"),
    ];
    let (no_error, cancel) = (Some(0_u32), Some(8));

    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let tls = connector(relay.folder.path(), kx_group::X25519MLKEM768);
    for reset in [cancel, no_error, None] {
        let id = new_id();
        let mut opener = End::open(&alice, &id).await.unwrap();
        let request = wire::JoinPipeRequest {
            id,
            frame: b"hello".into(),
        }
        .encode_to_vec();
        let call = [
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(),
            frame(4, 0, 0, &[]),
            frame(1, 4, 1, &headers.map(header).concat()),
            frame(
                0,
                0,
                1,
                &[&[0, 0, 0, 0, request.len() as u8], &request[..]].concat(),
            ),
        ];
        let mut socket = handshake(relay.server.local_addr(), &tls).await.unwrap();
        socket.write_all(&call.concat()).await.unwrap();
        assert_eq!(opener.next().await.unwrap().unwrap(), b"hello");
        match reset {
            Some(code) => socket
                .write_all(&frame(3, 0, 1, &code.to_be_bytes()))
                .await
                .unwrap(),
            None => socket.shutdown().await.unwrap(),
        }
        refused(opener.next().await, Reason::Gone);
    }
}

#[tokio::test(start_paused = true)]
async fn an_end_that_hangs_up_is_gone_unless_it_had_finished() {
    let api = start(&Arc::default()).await.1;
    let alice = api.user("alice").await;
    let (opener, mut joiner) = End::pair(&alice, &api).await;
    drop(opener.responses);
    refused(joiner.next().await, Reason::Gone);

    let (opener, mut joiner) = End::pair(&alice, &api).await;
    opener.send(b"one").await;
    opener.send(b"two").await;
    drop(opener);
    for frame in [Some(b"one"), Some(b"two"), None] {
        assert_eq!(joiner.next().await.unwrap(), frame.map(Vec::from));
    }
}

#[tokio::test]
async fn a_bad_request_breaks_the_pipe_and_its_sender_is_told_why() {
    let relay = Served::new().await;
    let (api, alice) = (&relay.api, relay.api.user("alice").await);
    for id in [&[][..], &[1; 31], &[1; 33]] {
        refused(End::open(&alice, id).await, Reason::Invalid);
        refused(try_join_pipe(api, id).await, Reason::Invalid);
    }
    let mut silent = call!(alice, open_pipe, stream::empty()).await.unwrap();
    refused(silent.message().await, Reason::Invalid);
    let bad = [
        (new_id(), 1, Reason::Invalid),
        (vec![], PIECE_BYTES + 1, Reason::Limit),
        (vec![], 5 * PIECE_BYTES, Reason::Limit),
    ];
    for (id, bytes, reason) in bad {
        let ((opener, other), (another, joiner)) =
            (End::pair(&alice, api).await, End::pair(&alice, api).await);
        for (mut sender, mut reader) in [(opener, other), (joiner, another)] {
            sender.send_with(id.clone(), vec![0; bytes]).await;
            refused(sender.next().await, reason);
            refused(reader.next().await, Reason::Gone);
        }
    }
}

#[tokio::test]
async fn a_reader_that_stalls_holds_up_its_sender_and_no_other_call() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let (opener, mut joiner) = End::pair(&alice, &relay.reconnect().await).await;
    let frame = |index: u8| vec![index; PIECE_BYTES];
    let mut sent = 0;
    // A slow machine can only make this stop sooner.
    while timeout(Duration::from_secs(1), opener.send(&frame(sent)))
        .await
        .is_ok()
    {
        sent += 1;
        assert!(sent < 24, "the relay keeps taking frames");
    }
    let group = alice.found().await;
    alice.submit(&group.message(200_000)).await.unwrap();
    for index in 0..sent {
        assert!(joiner.next().await.unwrap() == Some(frame(index)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_pipe_waits_ten_minutes_for_its_joiner_and_for_each_frame() {
    let api = start(&Arc::default()).await.1;
    let (alice, ids) = (api.user("alice").await, [new_id(), new_id()]);
    let mut lonely = End::open(&alice, &ids[0]).await.unwrap();
    let mut opener = End::open(&alice, &ids[1]).await.unwrap();
    sleep(9 * MINUTE).await;
    let mut joiner = End::join(&api, &ids[1]).await.unwrap();
    assert!(
        refused(lonely.next().await, Reason::Gone)
            .message
            .contains("10 minutes")
    );
    refused(try_join_pipe(&api, &ids[0]).await, Reason::Gone);
    for _ in 0..3 {
        joiner.tell(&mut opener, b"still here").await;
        sleep(9 * MINUTE).await;
    }
    for end in [&mut opener, &mut joiner] {
        assert!(
            refused(end.next().await, Reason::Gone)
                .message
                .contains("10 minutes")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn strangers_that_say_nothing_are_few_and_soon_sent_away() {
    let api = start(&Arc::default()).await.1;
    let mut silent = Vec::new();
    for _ in 0..32 {
        silent.push(
            api.client
                .clone()
                .join_pipe(stream::pending())
                .await
                .unwrap(),
        );
    }
    refused(try_join_pipe(&api, &new_id()).await, Reason::Busy);
    for call in &mut silent {
        refused(call.get_mut().message().await, Reason::Invalid);
    }
    refused(try_join_pipe(&api, &new_id()).await, Reason::Gone);
}

#[tokio::test]
async fn pipes_and_guesses_are_limited() {
    let relay = Served::with(|limits| {
        (
            limits.pipes_per_account,
            limits.pipes,
            limits.open_requests_per_second,
        ) = (1, 2, 2);
    })
    .await;
    let (api, open) = (&relay.api, async |by: &Device| {
        End::open(by, &new_id()).await
    });
    let [alice, bob, carol] = [
        api.user("alice").await,
        api.user("bob").await,
        api.user("carol").await,
    ];
    let (first, _second) = (open(&alice).await.unwrap(), open(&bob).await.unwrap());
    past(open(&alice).await, Reason::Limit, 1, "pipes_per_account");
    past(open(&carol).await, Reason::Limit, 2, "(pipes)");
    drop(first);
    eventually(async || open(&carol).await.is_ok()).await;

    let id = new_id();
    let guesses = join_all((0..200).map(|_| try_join_pipe(api, &id))).await;
    let slowed = guesses.into_iter().rfind(|it| {
        it.as_ref()
            .is_err_and(|it| it.message().contains("open_requests"))
    });
    past(slowed.unwrap(), Reason::Busy, 2, "open_requests_per_second");
}

#[tokio::test]
async fn shutting_down_ends_every_pipe() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let (opener, joiner) = End::pair(&alice, &relay.api).await;
    let ends = [opener, joiner, End::open(&alice, &new_id()).await.unwrap()];
    let (_, answers) = tokio::join!(
        relay.stop(),
        join_all(ends.map(async |mut end| end.next().await))
    );
    for answer in answers {
        refused(answer, Reason::Gone);
    }
}
