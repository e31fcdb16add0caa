//! Keeping the images that have been fetched, and giving up those that have been replaced.

use sheaf_proto::wire;

use super::state::Device;
use crate::{
    Error, GroupId, Image, Update,
    attachments::{self, FileId},
    images,
    records::outbox::Action,
    store::{Key, Record, Table},
};

/// An image that is in the home, or what the host has to fetch for it.
pub enum FoundImage {
    /// It is here.
    Kept(Image),
    /// Hand its blob to [`Device::keep_image`].
    AtRelay(wire::Attachment),
}

impl Device {
    /// Seals a new avatar, or a new image of a `group`. Upload the blob before using the description.
    pub fn seal_image(
        &mut self,
        group: Option<GroupId>,
        data: &[u8],
    ) -> Result<(wire::Attachment, Vec<u8>), Error> {
        let scope = group.map(|it| self.lead(it)).transpose()?;
        if let Some(id) = scope {
            let update = wire::content::Kind::Update(Update::default().without_image().0);
            self.check_request(id, &Action::send(0, update))?;
        }
        images::seal(data, &mut self.tx.env.rng)
    }

    /// Notes that the relay has an image of this device's, as [`Self::seal_image`] made it.
    pub fn note_own_image(
        &mut self,
        group: Option<GroupId>,
        image: &wire::Attachment,
        blob: &[u8],
    ) -> Result<(), Error> {
        let (id, scope) = (
            images::id(image),
            group.map(|it| self.lead(it)).transpose()?,
        );
        self.tx
            .vault
            .save(self.image_key(Table::OwnImages, &id), &scope);
        self.tx.vault.put(
            self.image_key(Table::Images, &id),
            Record::plain(images::open(image, blob)?.data),
        );
        Ok(())
    }

    /// The avatar or the group's image that has this id now.
    pub fn image(&self, id: &str) -> Result<FoundImage, Error> {
        let kept = self.tx.vault.get(&self.image_key(Table::Images, id))?;
        if let Some(image) = kept.and_then(|it| images::typed(it.data)) {
            return Ok(FoundImage::Kept(image));
        }
        let settings = self
            .conversations
            .iter()
            .filter_map(|it| it.1.settings.as_ref());
        let mut all = self
            .people
            .avatars()
            .chain(settings.filter_map(|it| it.extras.0.image.as_ref()));
        let unknown = || Error::Attachment("nobody and no group has this image now".into());
        let found = all.find(|it| images::id(it) == id).ok_or_else(unknown)?;
        Ok(FoundImage::AtRelay(found.clone()))
    }

    /// Checks and opens the blob of an image.
    pub fn keep_image(&mut self, image: &wire::Attachment, blob: &[u8]) -> Result<Image, Error> {
        let (id, opened) = (images::id(image), images::open(image, blob)?);
        if let Ok(FoundImage::AtRelay(_)) = self.image(&id) {
            let record = Record::plain(opened.data.clone());
            self.tx
                .vault
                .put(self.image_key(Table::Images, &id), record);
        }
        Ok(opened)
    }

    /// Forgets the image that a conversation, or else this account, no longer has. Its blob goes only if
    /// this device has uploaded it for just that, since anybody can name a blob.
    pub(super) fn drop_image(&mut self, scope: Option<GroupId>, image: &wire::Attachment) {
        let key = self.image_key(Table::OwnImages, &images::id(image));
        if self.tx.vault.load(&key) == Ok(Some(scope)) {
            self.tx.vault.delete(key);
            let file = FileId::new([0; 16].into(), [0; 16].into(), image);
            attachments::release(&mut self.tx, file, image);
        }
        self.uncache_image(image);
    }

    pub(super) fn uncache_image(&mut self, image: &wire::Attachment) {
        self.tx
            .vault
            .delete(self.image_key(Table::Images, &images::id(image)));
    }

    fn image_key(&self, table: Table, id: &str) -> Key {
        table.key(&[&self.tx.vault.blind(&[b"\0image", id.as_bytes()].concat())])
    }
}
