//! Calls about how this account and its devices are shown, and about an app's private state.

use std::sync::Arc;

use sheaf_proto::{daemon::*, text::bare};
use sheaf_sdk::Client;

use crate::{
    convert,
    error::Error,
    home::{Home, Lease},
    input,
};

pub(crate) async fn update_profile(
    client: Lease,
    request: UpdateProfileRequest,
) -> Result<UpdateProfileResponse, Error> {
    let avatar = request.avatar.as_ref().map(|it| &it.data[..]);
    if request.display_name.is_none() && avatar.is_none() {
        return Err(input::invalid("nothing to change is given").into());
    }
    client
        .set_card(request.display_name.as_deref(), avatar)
        .await?;
    let profile = Some(own_profile(&client).await?);
    Ok(UpdateProfileResponse { profile })
}

pub(crate) async fn get_image(
    home: Arc<Home>,
    request: GetImageRequest,
) -> Result<GetImageResponse, Error> {
    let (client, id) = (home.request_client().await?, bare(&request.id));
    let found = home.until_stopping(client.image(&id)).await??;
    let image = Some(Image {
        media_type: found.media_type.into(),
        data: found.data,
    });
    Ok(GetImageResponse { image })
}

pub(crate) async fn name_device(
    client: Lease,
    request: NameDeviceRequest,
) -> Result<NameDeviceResponse, Error> {
    let device = match request.device.as_str() {
        "" => client.profile().device,
        given => input::device(given)?,
    };
    client.name_device(device, &request.name).await?;
    Ok(NameDeviceResponse {})
}

pub(crate) async fn set_account_state(
    client: Lease,
    request: SetAccountStateRequest,
) -> Result<SetAccountStateResponse, Error> {
    client.set_account_state(request.state).await?;
    Ok(SetAccountStateResponse {})
}

pub(crate) async fn get_account_state(
    home: Arc<Home>,
    _: GetAccountStateRequest,
) -> Result<GetAccountStateResponse, Error> {
    let state = home.client().await?.account_state().await?;
    Ok(GetAccountStateResponse { state })
}

pub(super) async fn own_profile(client: &Client) -> Result<Profile, sheaf_sdk::Error> {
    let card = client.card().await?;
    Ok(Profile {
        display_name: card.display_name,
        avatar: card.avatar,
        ..convert::profile(client.profile())
    })
}
