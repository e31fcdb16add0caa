//! The secret tree over an epoch's message root, and each sender's hash chain below it.

use imbl::OrdMap;
use sheaf_crypto::{Secret, kdf};

/// The secrets from which the epoch's unused message keys derive, and no others.
///
/// The tree is binary, and a subtree is named by its height and its index at that height.
/// Deriving a subtree's two halves erases it. At height 0 is a sender's chain.
#[derive(Clone, Default)]
pub(super) struct Chains(pub(super) OrdMap<(u8, u32), Link>);

#[derive(Clone, PartialEq)]
pub(super) struct Link {
    /// In a chain, how many keys have been taken from it.
    pub(super) generation: u32,
    pub(super) secret: Secret,
}

impl Chains {
    pub(super) fn new(root: Secret, senders: u32) -> Self {
        let height = senders.next_power_of_two().ilog2() as u8;
        Self(OrdMap::unit(
            (height, 0),
            Link {
                generation: 0,
                secret: root,
            },
        ))
    }

    /// The generation of the first key that `sender` has not used.
    pub(super) fn generation(&self, sender: u32) -> u32 {
        self.0.get(&(0, sender)).map_or(0, |link| link.generation)
    }

    /// Takes a key, and erases it and all before it in its chain. `None` if it is already erased.
    pub(super) fn take(&mut self, sender: u32, generation: u32) -> Option<Secret> {
        let top = (0..32).find(|&height| self.0.contains_key(&(height, sender >> height)))?;
        if generation < self.generation(sender) {
            return None;
        }
        let mut link = self.0.remove(&(top, sender >> top))?;
        for height in (0..top).rev() {
            let half = |index: u32| {
                let secret = kdf(link.secret.expose(), "sender-tree", &[(index & 1) as u8]);
                Link {
                    generation: 0,
                    secret,
                }
            };
            let own = sender >> height;
            self.0.insert((height, own ^ 1), half(own ^ 1));
            link = half(own);
        }
        let step = |secret: &Secret| kdf(secret.expose(), "chain", &[]);
        let secret = (link.generation..generation).fold(link.secret, |secret, _| step(&secret));
        self.0.insert(
            (0, sender),
            Link {
                generation: generation + 1,
                secret: step(&secret),
            },
        );
        Some(message_key(&secret))
    }
}

fn message_key(link: &Secret) -> Secret {
    kdf(link.expose(), "message-key", &[])
}
