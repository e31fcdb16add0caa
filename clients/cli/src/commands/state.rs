//! An app's keys and values: `account state`, and what `group state` shares with it.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::{Value, json};
use sheaf_proto::daemon::{GetAccountStateRequest, SetAccountStateRequest};

use super::outcome::OTHER_DEVICES;
use crate::{
    args::StateArgs,
    failure::Failure,
    input,
    output::Output,
    session::{Api, Session, Wait},
    show::{count, quoted},
};

type State = BTreeMap<String, Vec<u8>>;

/// The longest value that a listing shows.
const BYTES_LISTED: usize = 200;

pub(super) async fn of_account(
    args: StateArgs,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let Some((key, value)) = change(&args)? else {
        session.catch_up_to_show(Wait::Fully).await?;
        let held = session
            .ask(Api::get_account_state, GetAccountStateRequest {})
            .await?;
        return print(&held.state, args.key, output);
    };
    let did = if value.is_empty() { "Removed" } else { "Set" };
    let (result, line) = (json(&key, &value), format!("{did} {}.", quoted(&key)));
    let state = [(key, value)].into();
    session
        .ask(Api::set_account_state, SetAccountStateRequest { state })
        .await?;
    session.flush(OTHER_DEVICES).await?;
    output.result(&result, [line])
}

/// The key that the arguments change, if any, and its value, which is empty to remove it.
pub(super) fn change(args: &StateArgs) -> Result<Option<(String, Vec<u8>)>, Failure> {
    let value = match (&args.value, &args.file) {
        (Some(text), _) => input::text(text.clone())?.into(),
        (_, Some(path)) => input::small_file(path, "state is for small values")?,
        _ if args.remove => Vec::new(),
        _ => return Ok(None),
    };
    // An empty value most likely comes from an unset shell variable.
    if value.is_empty() && !args.remove {
        return Err(Failure::new("a value cannot be empty").hint("--remove removes the key"));
    }
    Ok(args.key.clone().map(|key| (key, value)))
}

/// Prints one key's value, or lists all keys.
pub(super) fn print(state: &State, key: Option<String>, output: &Output) -> Result<(), Failure> {
    let Some(key) = key else {
        for (key, value) in state {
            let shown = match str::from_utf8(value) {
                Ok(text) if text.len() <= BYTES_LISTED => quoted(text),
                _ => count(value.len() as u64, "byte"),
            };
            output.result(&json(key, value), [format!("{}  {shown}", quoted(key))])?;
        }
        return output.lines(state.is_empty().then_some("No keys."));
    };
    let value = state.get(&key).ok_or_else(|| {
        Failure::new(format_args!("the state has no key {}", quoted(&key)))
            .hint("without a KEY, the command lists them")
    })?;
    if output.is_json() || io::stdout().is_terminal() {
        output.result(&json(&key, value), String::from_utf8_lossy(value).lines())
    } else {
        output.bytes(value)
    }
}

fn json(key: &str, value: &[u8]) -> Value {
    json!({ "key": key, "value": (!value.is_empty()).then(|| BASE64.encode(value)) })
}
