//! Display names, images, the names of devices, and an app's private state.

use std::collections::BTreeMap;

use sheaf_core::{Device, FoundImage};
use sheaf_proto::{INVITE_LINKS, Reason, wire};

use super::handle::Client;
use crate::{Card, DeviceId, Error, GroupId, Image, Outcome, Update};

impl Client {
    /// This account's display name and avatar. This needs no relay.
    pub async fn card(&self) -> Result<Card, Error> {
        self.shared.read(|it| Ok(it.card())).await
    }

    /// Sets what is given of those two, and removes what is given empty. The members of the account's
    /// accepted conversations get them end to end encrypted. Only a new avatar needs the relay now.
    ///
    /// A display name has at most 128 bytes and no `@`. An avatar is a PNG, JPEG, GIF or WebP file
    /// of under 256 KiB, which leaves without its location and other metadata.
    pub async fn set_card(
        &self,
        display_name: Option<&str>,
        avatar: Option<&[u8]>,
    ) -> Result<(), Error> {
        display_name.map_or(Ok(()), Device::check_display_name)?;
        let avatar = match avatar {
            Some([]) => Some(None),
            Some(data) => Some(Some(self.upload_image(None, data).await?)),
            None => None,
        };
        let name = display_name.map(str::to_owned);
        self.shared
            .queue(move |it| it.set_card(name.as_deref(), avatar))
            .await
    }

    /// As [`Self::update_group`], and gives the group an image, which is such a file as an avatar. That needs
    /// the relay, and the update takes its place among the group's requests once the relay has the image.
    pub async fn update_group_with_image(
        &self,
        group: GroupId,
        update: Update,
        image: &[u8],
    ) -> Result<Outcome<()>, Error> {
        let image = self.upload_image(Some(group), image).await?;
        self.update_group(group, update.image(image)).await
    }

    /// The avatar or the group's image with this id. The first call for each needs the relay.
    pub async fn image(&self, id: &str) -> Result<Image, Error> {
        let id = id.to_owned();
        let image = match self.shared.read(move |it| it.image(&id)).await? {
            FoundImage::Kept(image) => return Ok(image),
            FoundImage::AtRelay(image) => image,
        };
        let request = wire::GetBlobRequest {
            id: image.blob.clone(),
            offset: 0,
        };
        let answer = self.shared.call(|it| it.get_blob(request.clone())).await?;
        let blob = answer.map_err(|refusal| match refusal.reason {
            Reason::Gone => Error::Attachment("the relay no longer has the image".into()),
            _ => refusal.into(),
        })?;
        self.shared
            .write(move |it| it.keep_image(&image, &blob.piece))
            .await
    }

    /// Names a device of this account, in at most 128 bytes. Only the account's own devices learn the name.
    pub async fn name_device(&self, device: DeviceId, name: &str) -> Result<(), Error> {
        let is_listed = |all: Vec<crate::OwnDevice>| all.iter().any(|it| it.id == device);
        if device != self.profile().device && self.devices().await.map(is_listed) == Ok(false) {
            return Err(Error::Invalid(format!(
                "this account has no device {device}"
            )));
        }
        let name = name.to_owned();
        self.shared
            .queue(move |it| it.name_device(device, &name))
            .await
    }

    /// The state that an app keeps on all this account's devices. This needs no relay.
    pub async fn account_state(&self) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        self.shared.read(Device::account_state).await
    }

    /// Sets keys of that state, and removes those whose value is empty. A key has 1 to 255 bytes, a
    /// value at most 64 KiB and the whole state 1 MiB. It does not wait for the relay.
    pub async fn set_account_state(&self, changes: BTreeMap<String, Vec<u8>>) -> Result<(), Error> {
        self.shared
            .queue(move |it| it.set_account_state(changes))
            .await
    }

    /// Fails unless the relay has what came together with invite links.
    pub(super) async fn check_relay_has(&self, what: &str) -> Result<(), Error> {
        if self.shared.connection().await?.relay.features & INVITE_LINKS == 0 {
            return Err(Error::Incompatible(format!(
                "the relay must be upgraded for {what}"
            )));
        }
        Ok(())
    }

    async fn upload_image(
        &self,
        group: Option<GroupId>,
        data: &[u8],
    ) -> Result<wire::Attachment, Error> {
        let data = data.to_vec();
        let (image, blob) = self
            .shared
            .write(move |it| it.seal_image(group, &data))
            .await?;
        self.check_relay_has("images").await?;
        let request = wire::PutBlobRequest {
            id: image.blob.clone(),
            size: blob.len() as u64,
            piece: blob.into(),
            lasting: true,
            ..Default::default()
        };
        self.shared
            .call(|it| it.put_blob(request.clone()))
            .await??;
        let noted = move |it: &mut Device| {
            it.note_own_image(group, &image, &request.piece)
                .map(|()| image)
        };
        self.shared.write(noted).await
    }
}
