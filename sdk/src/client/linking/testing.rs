//! The decoders of linking, for fuzzing. No promise of compatibility covers this module.

use sheaf_crypto::rand_core::CryptoRng;
use sheaf_proto::Realm;

use sheaf_core::{
    Error,
    linking::{Answerer, Caller, EXTENSIONS, Ticket},
};

use super::pairing::LinkOffer;

impl LinkOffer {
    /// A pasted link, as an offer would show it.
    pub fn reread(pasted: &str) -> Result<String, Error> {
        pasted.parse::<Ticket>()?.text()
    }

    /// Runs both sides of the key agreement, and gives their codes. `pipe` may change each frame.
    pub fn agree(
        realm: &Realm,
        link: &str,
        rng: &mut dyn CryptoRng,
        mut pipe: impl FnMut(Vec<u8>) -> Vec<u8>,
    ) -> Result<[String; 2], Error> {
        let (ticket, caller): (Ticket, _) = (link.parse()?, Caller::new(EXTENSIONS, rng));
        let (answerer, answer) =
            Answerer::new((realm, &ticket), EXTENSIONS, &pipe(caller.hello()), rng)?;
        let (_, new, reveal) = caller.finish((realm, &ticket), &pipe(answer), rng)?;
        let (_, existing) = answerer.finish(&pipe(reveal))?;
        Ok([new, existing])
    }
}
