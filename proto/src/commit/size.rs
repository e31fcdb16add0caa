//! How large a commit was when its committer uploaded it.

use prost::Message;
use sheaf_crypto::suite::BlockShape;

use super::verified::Verified;
use crate::{realm::KeyKind, wire};

impl Verified {
    /// The encoded length of the whole commit that has this `header`. It can be computed because
    /// [`Self::check_body`] accepts only one length of body for a given tree. Returns `None` if the
    /// commit adds devices, since the header does not say how long their welcome is.
    pub fn upload_len(&self, header: &wire::Header) -> Option<usize> {
        if !self.changes.added.is_empty() {
            return None;
        }
        let (realm, tree) = (self.state.realm(), self.state.tree());
        let key = |kind| vec![0; realm.scheme(kind).public_key_len()];
        let levels = (self.core.path.iter())
            .flat_map(|_| tree.recipients(self.core.sender, self.core.epoch))
            .filter(|level| !level.is_empty());
        let shape = Vec::from_iter(levels.map(|level| BlockShape {
            recipients: level.len(),
            message_len: 32,
        }));
        let ciphertext = match shape[..] {
            [] => 0,
            _ => realm.scheme(KeyKind::Tree).batch_len(&shape).ok()?,
        };
        let commit = wire::Commit {
            header: Some(header.clone()),
            body: Some(wire::Body {
                path_keys: vec![key(KeyKind::Tree); self.path.len()],
                repair_key: key(KeyKind::Repair),
                ciphertext: vec![0; ciphertext],
                ..wire::Body::default()
            }),
        };
        Some(commit.encoded_len())
    }
}
