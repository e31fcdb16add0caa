//! The fields of requests as the SDK's types.

use std::{fmt::Display, str::FromStr, time::Duration};

use sheaf_proto::{
    daemon::{CatchUpRequest, SendMessageRequest},
    text::bare,
};
use sheaf_sdk::{
    AccountId, DeviceId, Draft, Error, GroupId, MessageId, Passphrase, RecoveryPhrase,
};
use zeroize::Zeroizing;

pub(crate) fn group(text: &str) -> Result<GroupId, Error> {
    id(text, "a group id is 32")
}

/// An empty text means every group.
pub(crate) fn group_or_all(text: &str) -> Result<Option<GroupId>, Error> {
    (!text.is_empty()).then(|| group(text)).transpose()
}

pub(crate) fn message(text: &str) -> Result<MessageId, Error> {
    id(text, "a message id is 32")
}

pub(crate) fn account(text: &str) -> Result<AccountId, Error> {
    id(text, "an account id is 64")
}

pub(crate) fn device(text: &str) -> Result<DeviceId, Error> {
    id(text, "a device id is 64")
}

pub(crate) fn draft(request: SendMessageRequest) -> Result<(GroupId, Draft), Error> {
    let mut draft = Draft::text(request.text).idempotency_key(request.idempotency_key);
    if let Some(id) = request.reply_to {
        draft = draft.reply_to(message(&id)?);
    }
    if let Some(custom) = request.custom {
        draft = draft.custom(custom.content_type, custom.data);
    }
    for name in &request.mentions {
        draft = draft.mention(name)?;
    }
    if request.silent {
        draft = draft.silent();
    }
    Ok((group(&request.group)?, draft))
}

/// The size of a page, whose limit the SDK checks.
pub(crate) fn page(limit: u32) -> usize {
    if limit == 0 { 50 } else { limit as usize }
}

pub(crate) fn phrase(text: Option<String>) -> Result<Option<RecoveryPhrase>, Error> {
    text.map(|text| Zeroizing::new(text).parse()).transpose()
}

pub(crate) fn passphrase(text: Option<String>) -> Result<Option<Passphrase>, Error> {
    text.map(|text| Passphrase::new(&Zeroizing::new(text)))
        .transpose()
}

/// How long a call of `CatchUp` may take.
pub fn catch_up_time(request: &CatchUpRequest) -> Result<Duration, Error> {
    match request.timeout_ms {
        0 => Ok(Duration::from_secs(10)),
        given @ ..=60_000 => Ok(Duration::from_millis(given.into())),
        _ => Err(Error::Limit(
            "catching up may take at most 60,000 ms".into(),
        )),
    }
}

pub(crate) fn invalid(problem: impl Display) -> Error {
    Error::Invalid(problem.to_string())
}

fn id<T: FromStr>(text: &str, length: &str) -> Result<T, Error> {
    bare(text)
        .parse()
        .map_err(|_| invalid(format_args!("{length} hexadecimal digits")))
}
