//! The bare server that the relay is compared with. It is tonic alone, in a process of its own, and
//! gives the same responses as the relay from memory. It has no TLS and no store.

use std::{
    convert::Infallible,
    io::{self, Write},
};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;
use sheaf_proto::wire::{
    self, entry, follow_response::Kind, relay_service_client::RelayServiceClient,
};
use sheaf_sdk::testing::Channel;
use tonic::{
    Request, Response, Status, Streaming,
    body::Body,
    metadata::BinaryMetadataValue,
    server::Grpc,
    transport::{Endpoint, Server, server::TcpIncoming},
};
use tonic_prost::ProstCodec;
use tower::{ServiceExt, service_fn};

use super::callers::{Caller, Sender};
use crate::load::child::{self, Child};

/// Starts a server that repeats the sender's message. Gives its address too.
pub(super) async fn start(sender: &Sender) -> Result<(Child, String)> {
    let message = hex::encode(sender.message.encode_to_vec());
    Child::of_this_program(&["--serve-bare".as_ref()], &format!("{message}\n")).await
}

pub(super) async fn connect(address: &str) -> Result<Caller> {
    let channel = Endpoint::from_shared(format!("http://{address}"))?;
    let channel = channel.connect().await?;
    let channel = channel.map_err(|error| Status::from_error(error.into()));
    Ok(Caller {
        client: RelayServiceClient::new(Channel::new(channel)),
        token: BinaryMetadataValue::from_bytes(&[]),
    })
}

/// Asks for `count` messages after the seq `after`.
pub(super) fn request(group: &[u8], after: u64, count: u64) -> wire::FollowRequest {
    let cursor = wire::Cursor {
        seq: after,
        chain: Vec::new(),
    };
    wire::FollowRequest {
        cursors: vec![wire::GroupCursor {
            group: group.to_vec(),
            cursor: Some(cursor),
        }],
        barrier: count,
    }
}

/// Runs in the child process. It reads the message, prints its address, and serves until its input
/// closes.
pub(crate) async fn serve() -> Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let message = wire::SealedMessage::decode(&*hex::decode(line.trim_end())?)?;
    let follow = service_fn(move |request: Request<Streaming<wire::FollowRequest>>| {
        let message = message.clone();
        let caught_up = wire::FollowResponse {
            group: Vec::new(),
            kind: Some(Kind::CaughtUp(1)),
        };
        let asked = request.into_inner().skip(1);
        let repeats = asked.map_ok(move |it| stream::iter(repeat(message.clone(), it)).map(Ok));
        let responses = stream::iter([Ok(caught_up)]).chain(repeats.try_flatten());
        async { Ok::<_, Status>(Response::new(responses)) }
    });
    let submit = service_fn(|_: Request<wire::SubmitRequest>| async {
        Ok::<_, Status>(Response::new(wire::SubmitResponse { seq: 1, more: 0 }))
    });
    let service = service_fn(move |request: http::Request<Body>| {
        let follow = follow.clone();
        async move {
            Ok::<_, Infallible>(if request.uri().path().ends_with("/Submit") {
                Grpc::new(ProstCodec::default())
                    .unary(submit, request)
                    .await
            } else {
                Grpc::new(ProstCodec::default())
                    .streaming(follow, request)
                    .await
            })
        }
    });
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
    writeln!(io::stdout(), "{}", incoming.local_addr()?)?;
    tokio::select! {
        served = Server::builder().serve_with_incoming(service, incoming) => Ok(served?),
        closed = child::input_closed() => closed,
    }
}

fn repeat(
    message: wire::SealedMessage,
    mut request: wire::FollowRequest,
) -> impl Iterator<Item = wire::FollowResponse> {
    let wire::GroupCursor { group, cursor } = request.cursors.pop().unwrap_or_default();
    let after = cursor.unwrap_or_default().seq;
    (1..=request.barrier).map(move |number| wire::FollowResponse {
        group: group.clone(),
        kind: Some(Kind::Entry(wire::Entry {
            seq: after.wrapping_add(number),
            kind: Some(entry::Kind::Message(message.clone())),
        })),
    })
}
