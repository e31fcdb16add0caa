//! The new device's side of a link.

use std::sync::Arc;

use sheaf_crypto::Secret;
use sheaf_proto::{
    Certificate, Invite, KeyHistory, Realm,
    wire::link_message::{DeviceKey, Kind, Step},
};

use sheaf_core::{
    Device,
    linking::{Caller, Ticket, unexpected},
};

use super::{
    extension,
    pairing::Pairing,
    tunnel::{Pipe, Tunnel, given_up, nothing_linked, with_advice},
};
use crate::{
    Error, Options,
    client::handle::Client,
    net::dial::Dialer,
    runtime::{blocking, timeout},
};

impl Client {
    /// Starts to make this home a further device of the account that [offers](Self::offer_link) the
    /// link. A link works once. Nothing is stored until both sides have confirmed.
    pub async fn join_link(
        options: impl Into<Options>,
        link: &str,
    ) -> Result<Pairing<Self>, Error> {
        let (options, ticket): (Options, Ticket) = (options.into(), link.parse()?);
        check_home(options.clone()).await?;
        let dialer = Dialer::new(&options, ticket.relay.clone());
        let (link, realm) = dialer.dial().greet().await?;
        let (realm, mut rng) = ((options.world.realm)(realm), (options.world.rng)());
        let mut pipe = Pipe::Joined(link.join_pipe(ticket.pipe()).await?);
        let caller = Caller::new(options.world.link_extensions, &mut rng);
        let answer = async {
            pipe.send(caller.hello()).await?;
            pipe.receive().await
        };
        let answer = answer.await.map_err(unanswered)?;
        let finished = caller.finish((&realm, &ticket), &answer, &mut rng);
        let (cipher, code, reveal) = finished.map_err(nothing_linked)?;
        pipe.send(reveal).await.map_err(nothing_linked)?;
        let mut tunnel = Tunnel {
            pipe,
            link,
            cipher,
            rng,
        };
        Ok(Pairing::new(code, |confirmed| async move {
            match tunnel.wait_for(confirmed).await.map_err(nothing_linked)? {
                None => join(options, realm, ticket.relay, tunnel).await,
                Some(_) => Err(nothing_linked(unexpected())),
            }
        }))
    }
}

fn unanswered(error: Error) -> Error {
    if error != given_up() {
        return nothing_linked(error);
    }
    let used = "the link has been used, has been withdrawn, has expired or is mistyped; make a \
                new one, and confirm no code that the other device shows for this one";
    Error::Link(used.into())
}

/// Finds a home that cannot be used before the link is spent on it.
async fn check_home(options: Options) -> Result<(), Error> {
    blocking(options.world.inline, move || {
        match options.open_vault(false) {
            Err(Error::NotRegistered) => Ok(()),
            vault => Device::check_vacant(vault?, options.environment()),
        }
    })
    .await
}

/// Runs once this side's user has confirmed.
async fn join(
    options: Options,
    realm: Realm,
    invite: Invite,
    mut tunnel: Tunnel,
) -> Result<Client, Error> {
    let seed = Secret::random(&mut tunnel.rng);
    let certificate = get_certificate(&mut tunnel, &realm, &seed).await;
    let (certificate, history) = certificate.map_err(nothing_linked)?;
    let advice = format!(
        "this home is not linked, so start again with a new link, and revoke {} if the other \
         device still lists it",
        certificate.device()
    );

    let inline = options.world.inline;
    let enrolled = blocking(inline, {
        let (options, invite) = (options.clone(), invite.clone());
        move || {
            let (vault, env) = (options.open_vault(true)?, options.environment());
            Device::enrol_linked(vault, env, (&realm, &invite), (seed, &certificate, history))
        }
    });
    let device = enrolled.await.map_err(|it| with_advice(&it, &advice))?;
    let mut home = NewHome {
        device: Some(device),
        inline,
    };
    if let Err(error) = move_in(&mut home, &mut tunnel, invite).await {
        drop(tunnel);
        home.discard().await;
        return Err(with_advice(&error, &advice));
    }

    // The home is complete, whatever becomes of the rest.
    let client = Client::start(options, home.device.ok_or(Error::Closed)?)?;
    if tunnel.announce(Step::Done).await.is_ok() {
        // The other device hangs up once it has that.
        let _ = timeout(tunnel.link.patience(0), tunnel.pipe.receive()).await;
    }
    if let Err(error) = client.sync().await {
        tracing::debug!("the groups will come once the relay is back: {error}");
    }
    Ok(client)
}

async fn get_certificate(
    tunnel: &mut Tunnel,
    realm: &Realm,
    seed: &Secret,
) -> Result<(Certificate, Option<KeyHistory>), Error> {
    let signer = realm.suite().signatures().signer(seed);
    let key = signer.public_key().to_vec();
    let proof = DeviceKey {
        key: key.clone(),
        signature: signer.sign(&tunnel.cipher.challenge(realm)),
    };
    tunnel.send(Kind::DeviceKey(proof)).await?;
    let (history, next) = match tunnel.receive().await? {
        Kind::Keys(it) => (
            Some(KeyHistory::verify(realm, &it)),
            tunnel.receive().await?,
        ),
        other => (None, other),
    };
    let certificate = match next {
        Kind::Certificate(it) if it.device_key == key => Certificate::verify(realm, &it),
        _ => return Err(unexpected()),
    };
    match (certificate, history.transpose()) {
        (Ok(it), Ok(keys)) if keys.iter().all(|keys| keys.account() == it.account()) => {
            Ok((it, keys))
        }
        _ => Err(unexpected()),
    }
}

async fn move_in(home: &mut NewHome, tunnel: &mut Tunnel, invite: Invite) -> Result<(), Error> {
    let own = home.with(|it| it.link_keys()).await?;
    extension::run(tunnel, own, None, home.inline).await?;
    let stocked = home.with(|it| {
        Ok((
            Arc::clone(it.identity()),
            it.key_history(),
            it.first_key_packages()?,
        ))
    });
    let (me, history, stock) = stocked.await?;
    tunnel
        .link
        .enrol((&me, history.as_ref()), invite.token().to_vec())
        .await?;
    tunnel.link.authenticate(&me).await?;
    tunnel.link.clone().stock_key_packages(stock).await?;
    tunnel.announce(Step::Ready).await?;
    loop {
        match tunnel.receive().await? {
            Kind::Page(page) => home.with(move |it| it.import_page(&page)).await?,
            Kind::Step(step) if step == i32::from(Step::End) => break,
            _ => return Err(unexpected()),
        }
    }
    tunnel.announce(Step::Stored).await?;
    tunnel.expect(Step::Kept).await?;
    home.with(move |it| it.confirm_registration(&invite)).await
}

/// A device that has no client yet, since it must not follow the relay before it has the history.
struct NewHome {
    /// `None` while it is at work.
    device: Option<Device>,
    inline: bool,
}

impl NewHome {
    /// Runs `work` as one transaction. After an error, only discard the home.
    async fn with<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Device) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let mut device = self.device.take().ok_or(Error::Closed)?;
        let worked = blocking(self.inline, move || {
            let result = work(&mut device).and_then(|value| device.commit().map(|_| value));
            Ok((device, result))
        });
        let (device, result) = worked.await?;
        self.device = Some(device);
        result
    }

    async fn discard(self) {
        let device = self.device;
        let discarded = blocking(self.inline, move || device.map_or(Ok(()), Device::discard));
        if let Err(error) = discarded.await {
            tracing::warn!("the home will be emptied when it is next used: {error}");
        }
    }
}
