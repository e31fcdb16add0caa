//! The existing device's side of a link.

use std::sync::Arc;

use sheaf_core::{
    Authority, Bookmark, Rng,
    linking::{Answerer, Ticket, unexpected},
};
use sheaf_proto::{
    Certificate, KeyHistory, Revocation,
    wire::link_message::{DeviceKey, Kind, Step},
};

use super::{
    extension,
    pairing::{Confirmation, LinkOffer, Pairing},
    tunnel::{Pipe, Tunnel, nothing_linked, with_advice},
};
use crate::{
    DeviceId, Error, RecoveryPhrase, client::handle::Client, driver::Shared, net::rpc::Rpc,
};

impl Client {
    /// Makes a link with which one new device can [join](Self::join_link) this account, and get its
    /// groups and their history. `phrase` is needed unless this device holds the account's key,
    /// which the new device does not get.
    pub async fn offer_link(&self, phrase: Option<RecoveryPhrase>) -> Result<LinkOffer, Error> {
        let found = self
            .shared
            .write(|it| Ok((it.authority(phrase)?, it.invite()?)));
        let (authority, invite) = found.await?;
        let mut rng = self.shared.dialer.rng();
        let ticket = Ticket::new(&invite, &mut rng)?;
        let id = &ticket.pipe();
        let opened = self
            .shared
            .call(|it| async move { Ok((it.open_pipe(id.clone()).await?, it)) });
        let (pipe, link) = opened.await??;
        let mut pipe = Pipe::Opened(pipe);
        // An empty frame says that the pipe is open.
        pipe.receive().await?;

        let client = self.clone();
        Ok(LinkOffer::new(ticket.text()?, async move {
            let agreed = agree(&client, &ticket, (pipe, link), rng).await;
            let (tunnel, code) = agreed.map_err(nothing_linked)?;
            let rest = |confirmed| admit(client, tunnel, confirmed, authority);
            Ok(Pairing::new(code, rest))
        }))
    }
}

/// Also gives the code.
async fn agree(
    client: &Client,
    ticket: &Ticket,
    (mut pipe, link): (Pipe, Rpc),
    mut rng: Rng,
) -> Result<(Tunnel, String), Error> {
    let hello = pipe.receive().await?;
    let (realm, extensions) = (
        &client.shared.me.realm,
        client.shared.dialer.link_extensions(),
    );
    let (answerer, answer) = Answerer::new((realm, ticket), extensions, &hello, &mut rng)?;
    pipe.send(answer).await?;
    let (cipher, code) = answerer.finish(&pipe.receive().await?)?;
    let tunnel = Tunnel {
        pipe,
        link,
        cipher,
        rng,
    };
    Ok((tunnel, code))
}

async fn admit(
    client: Client,
    mut tunnel: Tunnel,
    confirmed: Confirmation,
    authority: Authority,
) -> Result<DeviceId, Error> {
    let shared = &client.shared;
    let first = match tunnel.wait_for(confirmed).await.map_err(nothing_linked)? {
        Some(early) => early,
        None => tunnel.receive().await.map_err(nothing_linked)?,
    };
    let Kind::DeviceKey(DeviceKey { key, signature }) = first else {
        return Err(nothing_linked(unexpected()));
    };
    let (realm, challenge) = (&shared.me.realm, tunnel.cipher.challenge(&shared.me.realm));
    let proven = realm
        .suite()
        .signatures()
        .verify(&key, &challenge, &signature);
    proven.map_err(|_| nothing_linked(unexpected()))?;
    let begun = shared.write(move |it| it.begin_link(authority, &key));
    let (certificate, history, revocation) = begun.await.map_err(nothing_linked)?;
    let device = certificate.device();
    let mut undo = Undo {
        shared: shared.clone(),
        revocation: Some(revocation.clone()),
    };
    let handed = hand_over(
        shared,
        &mut tunnel,
        (certificate, history),
        revocation.clone(),
    )
    .await;
    if let Err(error) = handed {
        let advice = match abandon(shared, revocation).await {
            Ok(()) => "the new device has been revoked, so start again with a new link".into(),
            Err(_) => format!("revoke {device} if it is listed, and start again with a new link"),
        };
        undo.revocation = None;
        return Err(with_advice(&error, &advice));
    }
    undo.revocation = None;
    let acknowledged = async {
        tunnel.announce(Step::Kept).await?;
        tunnel.expect(Step::Done).await
    };
    acknowledged.await.map(|()| device).map_err(|error| {
        let advice = format!("unless the new device says that it is linked, revoke {device}");
        with_advice(&error, &advice)
    })
}

async fn hand_over(
    shared: &Arc<Shared>,
    tunnel: &mut Tunnel,
    (certificate, history): (Certificate, Option<KeyHistory>),
    revocation: Revocation,
) -> Result<(), Error> {
    if let Some(history) = history {
        tunnel.send(Kind::Keys(history.as_wire().clone())).await?;
    }
    tunnel
        .send(Kind::Certificate(certificate.as_wire().clone()))
        .await?;
    let own = shared.read(|it| it.link_keys()).await?;
    extension::run(
        tunnel,
        own,
        Some(certificate.device()),
        shared.dialer.inline(),
    )
    .await?;
    tunnel.expect(Step::Ready).await?;
    // The logs now say that the device has arrived, so this adds it to every group.
    shared.sync().await?;
    let mut mark = Bookmark::default();
    loop {
        let exported = shared.read(move |it| Ok((it.export_page(&mut mark)?, mark)));
        let (Some(page), next) = exported.await? else {
            break;
        };
        mark = next;
        tunnel.send(Kind::Page(page)).await?;
    }
    tunnel.announce(Step::End).await?;
    tunnel.expect(Step::Stored).await?;
    shared.write(move |it| it.finish_link(&revocation)).await
}

/// If this fails, opening the home revokes the device. Only a failed write that had finished the
/// link all the same keeps it from that.
fn abandon(
    shared: &Shared,
    revocation: Revocation,
) -> impl Future<Output = Result<(), Error>> + use<> {
    shared.write(move |it| {
        it.abandon_link(&revocation);
        Ok(())
    })
}

/// Abandons the link if its future is dropped.
struct Undo {
    shared: Arc<Shared>,
    /// `None` once the link is settled either way.
    revocation: Option<Revocation>,
}

impl Drop for Undo {
    fn drop(&mut self) {
        if let Some(revocation) = self.revocation.take() {
            drop(abandon(&self.shared, revocation));
        }
    }
}
