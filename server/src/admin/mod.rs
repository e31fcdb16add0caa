//! What an operator calls.
//!
//! The admin API (`grpc`, `invites`, `accounts`, `reports`) is served on a TCP port for those who have
//! the token (`listener`), and on a socket in the relay's folder for its owner (`socket`). Health and
//! metrics are served over plain HTTP (`monitoring`).

mod accounts;
pub(crate) mod grpc;
mod invites;
pub(crate) mod listener;
pub(crate) mod monitoring;
mod reports;
pub(crate) mod socket;

use std::sync::Arc;

use crate::{
    core::{
        Core,
        failure::{Outcome, invalid},
    },
    realm::invites::Advertised,
};

/// The relay's implementation of `AdminService`. It does not check who is calling.
#[derive(Clone)]
pub(crate) struct Admin {
    pub(crate) core: Arc<Core>,
    pub(crate) advertised: Advertised,
}

fn page_size(asked: u32) -> usize {
    match asked {
        0 => 100,
        _ => asked.min(1_000) as usize,
    }
}

/// Cuts `size + 1` items down to a page, and gives the token of the next if there is one.
fn end_page<T>(items: &mut Vec<T>, size: usize, token: impl Fn(&T) -> String) -> String {
    let more = items.len() > size;
    items.truncate(size);
    items.last().filter(|_| more).map(token).unwrap_or_default()
}

/// Reads an id in hexadecimal.
fn parse_id<const N: usize>(text: &str) -> Option<[u8; N]> {
    hex::decode(text).ok()?.try_into().ok()
}

/// The id after which the page with this token begins, in a listing by `call`.
fn page_start<const N: usize>(token: &str, call: &str) -> Outcome<Option<[u8; N]>> {
    let id =
        || parse_id(token).ok_or_else(|| invalid(format!("the page token is not from {call}")));
    (!token.is_empty()).then(id).transpose()
}
