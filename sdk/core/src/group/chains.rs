//! The secret tree over an epoch's message root, and each sender's hash chain below it.

use imbl::OrdMap;
use sheaf_crypto::{Secret, kdf};

/// The secrets from which the epoch's unused message keys derive, and no others.
///
/// The tree is binary, and a subtree is named by its height and its index at that height.
/// Deriving a subtree's two halves erases it. At height 0 is a sender's chain.
#[derive(Clone, Default)]
pub(super) struct Chains(pub(super) OrdMap<Subtree, Link>);

type Subtree = (u8, u32);
type Links = Vec<(Subtree, Link)>;

/// The secrets that take the place of a subtree's once a key below it is spent.
#[derive(Clone)]
pub(super) struct Erasure {
    subtree: Subtree,
    links: Links,
}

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

    /// The keys that `sender` has not used, in order. None is erased.
    pub(super) fn unused(&self, sender: u32) -> impl Iterator<Item = Secret> + use<> {
        let mut link = self.descend(sender).map(|(_, _, link)| link.secret);
        (0u32..).map_while(move |taken| {
            let link = link.as_mut()?;
            if taken > 0 {
                *link = step(link);
            }
            Some(message_key(link))
        })
    }

    /// Derives a key, and says how to erase it. `None` if it is already erased.
    pub(super) fn find(&self, sender: u32, generation: u32) -> Option<(Secret, Erasure)> {
        let (subtree, mut links, link) = self.descend(sender)?;
        if generation < link.generation {
            return None;
        }
        let secret = (link.generation..generation).fold(link.secret, |secret, _| step(&secret));
        let next = Link {
            generation: generation + 1,
            secret: step(&secret),
        };
        links.push(((0, sender), next));
        Some((message_key(&secret), Erasure { subtree, links }))
    }

    /// Erases the key that was found last, and all before it in its chain.
    pub(super) fn erase(&mut self, Erasure { subtree, links }: Erasure) {
        if subtree.0 > 0 {
            self.0.remove(&subtree);
        }
        self.0.extend(links);
    }

    /// The subtree that holds `sender`, the halves beside the way down from it, and the chain.
    fn descend(&self, sender: u32) -> Option<(Subtree, Links, Link)> {
        let mut above = (0..32u8).map(|height| (height, sender >> height));
        let (top, link) = above.find_map(|at| Some((at, self.0.get(&at)?)))?;
        let (mut link, mut beside) = (link.clone(), Vec::new());
        for height in (0..top.0).rev() {
            let half = |index: u32| {
                let secret = kdf(link.secret.expose(), "sender-tree", &[(index & 1) as u8]);
                Link {
                    generation: 0,
                    secret,
                }
            };
            let own = sender >> height;
            beside.push(((height, own ^ 1), half(own ^ 1)));
            link = half(own);
        }
        Some((top, beside, link))
    }
}

fn step(link: &Secret) -> Secret {
    kdf(link.expose(), "chain", &[])
}

fn message_key(link: &Secret) -> Secret {
    kdf(link.expose(), "message-key", &[])
}
