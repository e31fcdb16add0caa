//! Calls about the daemon, its account and that account's devices.

use std::{sync::Arc, time::Duration};

use sheaf_proto::{Name, daemon::*};
use sheaf_sdk::{Client, Connection, Error as Sdk, ProtectedBy};

use crate::{
    convert,
    error::Error,
    home::{Enrolment, Home, Lease},
    input,
};

pub(crate) async fn get_status(
    home: Arc<Home>,
    _: GetStatusRequest,
) -> Result<GetStatusResponse, Error> {
    let mut status = GetStatusResponse {
        version: home.version.clone(),
        temporary: home.temporary,
        ..GetStatusResponse::default()
    };
    let client = match home.client().await {
        Err(Sdk::NotRegistered) => return Ok(status),
        client => client?,
    };
    status.profile = Some(super::own_profile(&client).await?);
    status.online = client.connection() == Connection::Online;
    status.retention = client.retention().map_or(0, |it| it.as_secs());
    status.cursor = client.last_event();
    status.set_protection(match client.protected_by() {
        ProtectedBy::Nothing => Protection::None,
        ProtectedBy::Passphrase => Protection::Passphrase,
        ProtectedBy::Key => Protection::AppKey,
        ProtectedBy::Keyring => Protection::Keyring,
        _ => Protection::Unspecified,
    });
    Ok(status)
}

pub(crate) async fn create_web_link(
    home: Arc<Home>,
    _: CreateWebLinkRequest,
) -> Result<CreateWebLinkResponse, Error> {
    let none = || Sdk::Invalid("this daemon serves no web chat; start sheafd with --web".into());
    let url = home.web_link.as_ref().ok_or_else(none)?();
    Ok(CreateWebLinkResponse { url })
}

pub(crate) async fn init(home: Arc<Home>, request: InitRequest) -> Result<InitResponse, Error> {
    // The secrets come first, so that they are wiped whatever else is wrong.
    let phrase = input::phrase(request.recovery_phrase);
    let passphrase = input::passphrase(request.passphrase);
    let enrolment = Enrolment {
        name: request.name.parse().map_err(input::invalid)?,
        invite: request.invite.parse().map_err(input::invalid)?,
        phrase: phrase?,
        passphrase: passphrase?,
    };
    home.init(enrolment).await?;
    let client = home.client().await?;
    let profile = Some(super::own_profile(&client).await?);
    Ok(InitResponse { profile })
}

pub(crate) async fn sync(home: Arc<Home>, request: SyncRequest) -> Result<SyncResponse, Error> {
    let client = home.request_client().await?;
    let limit = Duration::from_millis(request.max_silence_ms.into());
    tokio::select! {
        synced = home.until_stopping(client.sync()) => synced??,
        error = silence(&client, limit), if !limit.is_zero() => return Err(error.into()),
    }
    Ok(SyncResponse {})
}

pub(crate) async fn catch_up(
    client: Lease,
    request: CatchUpRequest,
) -> Result<CatchUpResponse, Error> {
    let limit = match request.limit {
        0 => 50,
        given => given as usize,
    };
    let news = client
        .catch_up(input::catch_up_time(&request)?, limit)
        .await?;
    Ok(CatchUpResponse {
        notifications: news.items.into_iter().map(convert::notification).collect(),
        more: news.more,
        behind: news.behind.map(|it| Error::from(it).reason().into()),
    })
}

pub(crate) async fn list_devices(
    home: Arc<Home>,
    _: ListDevicesRequest,
) -> Result<ListDevicesResponse, Error> {
    let client = home.request_client().await?;
    let devices = home.until_stopping(client.devices()).await??;
    let devices = devices.into_iter().map(convert::device).collect();
    Ok(ListDevicesResponse { devices })
}

pub(crate) async fn revoke_device(
    home: Arc<Home>,
    request: RevokeDeviceRequest,
) -> Result<RevokeDeviceResponse, Error> {
    let phrase = input::phrase(request.recovery_phrase);
    let client = home.request_client().await?;
    let device = input::device(&request.device)?;
    let queued = convert::queued(client.revoke_device(device, phrase?).await?);
    Ok(RevokeDeviceResponse { queued })
}

pub(crate) async fn delete_account(
    home: Arc<Home>,
    request: DeleteAccountRequest,
) -> Result<DeleteAccountResponse, Error> {
    let phrase = input::phrase(request.recovery_phrase);
    let client = home.request_client().await?;
    let own = &client.profile().name;
    if !request
        .name
        .parse::<Name>()
        .is_ok_and(|it| it.as_str() == own)
    {
        return Err(Sdk::Invalid(format!(
            "this home's account is {own}; to delete it, give that name"
        ))
        .into());
    }
    client.delete_account(phrase?).await?;
    Ok(DeleteAccountResponse {})
}

pub(crate) async fn set_push_token(
    client: Lease,
    request: SetPushTokenRequest,
) -> Result<SetPushTokenResponse, Error> {
    client.set_push_token(request.token.as_deref()).await?;
    Ok(SetPushTokenResponse {})
}

pub(crate) async fn get_recovery_phrase(
    home: Arc<Home>,
    _: GetRecoveryPhraseRequest,
) -> Result<GetRecoveryPhraseResponse, Error> {
    let phrase = home.client().await?.recovery_phrase().await?;
    let recovery_phrase = phrase.map(|it| it.words().join(" "));
    Ok(GetRecoveryPhraseResponse { recovery_phrase })
}

pub(crate) async fn replace_account_key(
    home: Arc<Home>,
    request: ReplaceAccountKeyRequest,
) -> Result<ReplaceAccountKeyResponse, Error> {
    let phrase = input::phrase(request.recovery_phrase);
    let client = home.request_client().await?;
    let keep = Result::<Vec<_>, _>::from_iter(request.keep.iter().map(|it| input::device(it)))?;
    let new = client.replace_account_key(&keep, phrase?).await?;
    let recovery_phrase = new.words().join(" ");
    Ok(ReplaceAccountKeyResponse { recovery_phrase })
}

pub(crate) async fn forget_recovery_phrase(
    home: Arc<Home>,
    _: ForgetRecoveryPhraseRequest,
) -> Result<ForgetRecoveryPhraseResponse, Error> {
    home.client().await?.forget_recovery_phrase().await?;
    Ok(ForgetRecoveryPhraseResponse {})
}

pub(crate) async fn set_passphrase(
    home: Arc<Home>,
    request: SetPassphraseRequest,
) -> Result<SetPassphraseResponse, Error> {
    let passphrase = input::passphrase(request.passphrase)?;
    if passphrase.is_some() == request.remove {
        return Err(Sdk::Invalid("give either a passphrase or `remove`".into()).into());
    }
    home.set_passphrase(passphrase).await?;
    Ok(SetPassphraseResponse {})
}

/// Ends once no byte has come from the relay for `limit`, or at most a quarter longer.
async fn silence(client: &Client, limit: Duration) -> Sdk {
    let (mut received, mut quarters) = (client.traffic().received, 0);
    while quarters < 4 {
        sheaf_sdk::runtime::sleep(limit / 4).await;
        let before = std::mem::replace(&mut received, client.traffic().received);
        quarters = if before == received { quarters + 1 } else { 0 };
    }
    Sdk::Offline(format!("it has been silent for {limit:?}"))
}
