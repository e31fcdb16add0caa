//! Calls that link a further device.
//!
//! Each side runs on a task of its own, which tidies up whether or not its caller still listens.

use std::sync::Arc;

use futures_util::stream;
use sheaf_proto::daemon::{
    join_link_response::Step as Join, offer_link_response::Step as Offer, *,
};
use sheaf_sdk::{Client, Error as Sdk, Passphrase, Profile};
use tokio::sync::mpsc;

use crate::{
    call::{Replies, replies},
    error::Error,
    home::Home,
    input,
    linking::Turn,
};

pub(crate) async fn offer_link(
    home: Arc<Home>,
    request: OfferLinkRequest,
) -> Result<Replies<OfferLinkResponse>, Error> {
    let phrase = input::phrase(request.recovery_phrase);
    let client = home.transfer_client().await?;
    let offer = home.until_stopping(client.offer_link(phrase?)).await??;
    let (caller, replies) = Caller::new(|step| OfferLinkResponse { step });
    sheaf_sdk::runtime::spawn(async move {
        let turn = home.links.take_turn().await;
        // From here on the turn keeps Init away.
        drop(client);
        let linking = async {
            caller.tell(Ok(Offer::Link(offer.link().to_owned())));
            let show = |code| caller.tell(Ok(Offer::Code(code)));
            turn.confirm(offer.joined().await?, show).await
        };
        let linked = caller.attend(&home, &turn, linking).await;
        drop(turn);
        caller.tell(linked.map(|device| Offer::Linked(device.to_string())));
    });
    Ok(replies)
}

pub(crate) async fn join_link(
    home: Arc<Home>,
    request: JoinLinkRequest,
) -> Result<Replies<JoinLinkResponse>, Error> {
    let passphrase = input::passphrase(request.passphrase)?;
    // This is checked before the turn is taken, because taking it would end an offer of this home.
    home.config_for_new_account(None).await?;
    let (caller, replies) = Caller::new(|step| JoinLinkResponse { step });
    sheaf_sdk::runtime::spawn(async move {
        let joined = join(&home, &request.link, passphrase, &caller).await;
        let profile = async {
            joined?;
            super::own_profile(&*home.client().await?).await
        };
        caller.tell(profile.await.map(Join::Linked));
    });
    Ok(replies)
}

pub(crate) async fn confirm_link(
    home: Arc<Home>,
    request: ConfirmLinkRequest,
) -> Result<ConfirmLinkResponse, Error> {
    home.links.answer(&request.code, request.matches)?;
    Ok(ConfirmLinkResponse {})
}

async fn join(
    home: &Home,
    link: &str,
    passphrase: Option<Passphrase>,
    caller: &Caller<Join>,
) -> Result<Profile, Sdk> {
    let turn = home.links.take_turn().await;
    let config = home.config_for_new_account(passphrase).await?;
    let joining = async {
        let pairing = Client::join_link(config.options(), link).await?;
        let show = |code| caller.tell(Ok(Join::Code(code)));
        turn.confirm(pairing, show).await
    };
    let joined = caller.attend(home, &turn, joining).await;
    home.adopt(config, joined).await
}

/// The task's end of a stream, which has three steps at most.
struct Caller<S>(mpsc::UnboundedSender<Result<S, Sdk>>);

impl<S: Send + 'static> Caller<S> {
    fn new<R: 'static>(respond: fn(Option<S>) -> R) -> (Self, Replies<R>) {
        let (sender, mut receiver) = mpsc::unbounded_channel::<Result<S, Sdk>>();
        let steps = stream::poll_fn(move |context| {
            receiver
                .poll_recv(context)
                .map_ok(|step| respond(Some(step)))
        });
        (Self(sender), replies(steps))
    }

    fn tell(&self, step: Result<S, Sdk>) {
        // If the caller has gone, `attend` notices.
        let _ = self.0.send(step);
    }

    /// Drops `work` as soon as nobody wants it any more.
    async fn attend<T>(
        &self,
        home: &Home,
        turn: &Turn,
        work: impl Future<Output = Result<T, Sdk>>,
    ) -> Result<T, Sdk> {
        tokio::select! {
            biased;
            result = home.until_stopping(work) => result?,
            error = turn.given_up() => Err(error),
            () = self.0.closed() => Err(Sdk::Link("the caller has gone".into())),
        }
    }
}
