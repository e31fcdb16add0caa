//! How the relay cuts each member's share out of a ciphertext.

use sheaf_crypto::suite::{BlockShape, MultiPke};

use crate::{
    limits,
    realm::Realm,
    tree::Position,
    violation::{Violation, ensure},
    wire,
};

/// Lists the recipients of a path's secrets and, for a commit, of its welcome. The relay stores it
/// with the ciphertexts, so it can cut out shares later without the tree.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Routing {
    /// The recipients' positions, block after block.
    #[prost(uint32, repeated, tag = "1")]
    recipients: Vec<u32>,
    /// The number of recipients of each block.
    #[prost(uint32, repeated, tag = "2")]
    blocks: Vec<u32>,
    /// The added leaves, in the order of their shares of the welcome.
    #[prost(uint32, repeated, tag = "3")]
    joiners: Vec<u32>,
    #[prost(uint32, tag = "4")]
    welcome_length: u32,
}

impl Routing {
    /// Checks that `ciphertext` has the shape of one to these recipients of each level.
    pub(crate) fn for_path(
        realm: &Realm,
        mut levels: Vec<Vec<Position>>,
        ciphertext: &[u8],
    ) -> Result<Self, Violation> {
        levels.retain(|level| !level.is_empty());
        let routing = Self {
            recipients: levels.iter().flatten().map(|&it| it.into()).collect(),
            blocks: levels.iter().map(|level| level.len() as u32).collect(),
            ..Self::default()
        };
        let fits = fits(realm.suite().path(), &routing.path_shape(), ciphertext);
        ensure(fits, Violation::CiphertextShape).map(|()| routing)
    }

    /// Checks that the welcome in `body` has the shape of one to these leaves.
    pub(crate) fn with_welcome(
        mut self,
        realm: &Realm,
        joiners: Vec<u32>,
        body: &wire::Body,
    ) -> Result<Self, Violation> {
        let length = body.welcome_length as usize;
        Violation::check_limit(length, limits::WELCOME_BYTES, "bytes in a welcome")?;
        (self.joiners, self.welcome_length) = (joiners, body.welcome_length);
        let fits = fits(
            realm.suite().welcome(),
            &self.welcome_shape(),
            &body.welcome,
        );
        ensure(fits, Violation::WelcomeShape).map(|()| self)
    }

    /// Cuts the share of an existing member out of the path's ciphertext. Returns `None` if that
    /// leaf is not a recipient, because it sent the commit, the commit removes it, or there is no
    /// path.
    pub fn share(&self, realm: &Realm, ciphertext: &[u8], leaf: u32) -> Option<Vec<u8>> {
        let (own, children) = (Position::leaf(leaf), realm.children());
        // Take the lowest matching position. An unmerged leaf matches both itself and the node
        // above it, and does not have that node's secret.
        let (_, index) = (self
            .recipients
            .iter()
            .map(|&packed| Position::from(packed))
            .zip(0..))
        .filter(|(position, _)| own.ancestor(position.level, children) == *position)
        .min()?;
        realm
            .suite()
            .path()
            .extract(ciphertext, &self.path_shape(), index)
            .ok()
    }

    /// Cuts out of the welcome the share of a leaf that the commit adds.
    pub fn welcome_share(&self, realm: &Realm, welcome: &[u8], leaf: u32) -> Option<Vec<u8>> {
        let index = self.joiners.iter().position(|&joiner| joiner == leaf)?;
        realm
            .suite()
            .welcome()
            .extract(welcome, &self.welcome_shape(), index)
            .ok()
    }

    fn path_shape(&self) -> Vec<BlockShape> {
        let block = |&count: &u32| BlockShape {
            recipients: count as usize,
            message_len: 32,
        };
        self.blocks.iter().map(block).collect()
    }

    fn welcome_shape(&self) -> Vec<BlockShape> {
        let (recipients, message_len) = (self.joiners.len(), self.welcome_length as usize);
        Vec::from_iter((recipients > 0).then_some(BlockShape {
            recipients,
            message_len,
        }))
    }
}

fn fits(scheme: &dyn MultiPke, shape: &[BlockShape], batch: &[u8]) -> bool {
    match shape {
        [] => batch.is_empty(),
        _ => scheme.batch_len(shape) == Ok(batch.len()),
    }
}
