//! The calls that keep the relay's record of this account right: its key, its revocations and its key
//! packages.

use std::collections::BTreeMap;

use sheaf_proto::{Revocation, wire};

use super::{
    barriers::Barriers,
    calls::{Call, Reply},
};
use crate::{
    Error,
    account::{Account, key_packages},
    clock::HOUR,
    transaction::Transaction,
};

/// Seconds between checks of the key packages. Each connection and each welcome brings one too, so
/// these find only the packages that are old, or were claimed and never used.
const CHECK_INTERVAL: u64 = 6 * HOUR;

pub(crate) struct AccountLane {
    under_way: Option<Step>,
    /// The relay is to be asked which of this account's revocations it has.
    check_revocations: bool,
    /// Those that it has lost, or never got.
    unlisted: Vec<Revocation>,
    /// The same for the history of the account's key.
    history: Option<wire::KeyHistory>,
    packages: Packages,
    /// When the next check of the key packages begins.
    packages_due: u64,
}

#[derive(PartialEq)]
enum Step {
    Revocations,
    CountPackages,
    ChangePackages,
}

/// What a check of the key packages does next.
enum Packages {
    Nothing,
    /// It asks what the relay holds, once this barrier has passed.
    Count(u64),
    Change(wire::StockKeyPackagesRequest),
}

impl AccountLane {
    pub(super) fn new(check_revocations: bool) -> Self {
        Self {
            under_way: None,
            check_revocations,
            unlisted: Vec::new(),
            history: None,
            packages: Packages::Nothing,
            packages_due: 0,
        }
    }

    /// Gives the relay the revocations that it lacks.
    pub(crate) fn post_revocations(&mut self) {
        self.check_revocations = true;
    }

    pub(crate) fn post_history(&mut self, history: Option<wire::KeyHistory>) {
        self.history = history;
    }

    pub(crate) fn check_packages_soon(&mut self) {
        self.check_packages_by(0);
    }

    pub(crate) fn check_packages_by(&mut self, time: u64) {
        self.packages_due = self.packages_due.min(time);
    }

    /// Conversations wait for this, so that nobody is added whose revocation the relay has lost.
    pub(crate) fn is_revoking(&self) -> bool {
        self.check_revocations
            || self.history.is_some()
            || !self.unlisted.is_empty()
            || self.under_way == Some(Step::Revocations)
    }

    pub(crate) fn is_calling(&self) -> bool {
        self.under_way.is_some()
    }

    /// Whether the call under way is the first of a check of the key packages.
    pub(crate) fn is_counting(&self) -> bool {
        self.under_way == Some(Step::CountPackages)
    }

    pub(crate) fn has_work(&self, now: u64) -> bool {
        self.is_calling()
            || self.is_revoking()
            || !matches!(self.packages, Packages::Nothing)
            || now >= self.packages_due
    }

    /// Begins a check of the key packages if it is due. The check waits for a barrier
    /// unless the device has `just_caught_up`.
    pub(crate) fn begin_check(&mut self, now: u64, barriers: &mut Barriers, just_caught_up: bool) {
        let due = now >= self.packages_due
            && !self.is_calling()
            && matches!(self.packages, Packages::Nothing);
        if due {
            self.packages = Packages::Count(if just_caught_up { 0 } else { barriers.ask() });
            self.packages_due = now + CHECK_INTERVAL;
        }
    }

    pub(crate) fn next_call(&mut self, name: &str, barriers: &Barriers) -> Option<Call> {
        let (step, call) = if self.is_calling() {
            return None;
        } else if std::mem::take(&mut self.check_revocations) {
            (
                Step::Revocations,
                Call::GetAccount(wire::GetAccountRequest {
                    name: name.to_owned(),
                }),
            )
        } else if let history @ Some(_) = self.history.take() {
            (
                Step::Revocations,
                Call::ReplaceKey(wire::ReplaceKeyRequest { history }),
            )
        } else if let Some(revocation) = self.unlisted.pop() {
            (
                Step::Revocations,
                Call::Revoke(wire::RevokeRequest {
                    revocation: Some(revocation.as_wire().clone()),
                }),
            )
        } else {
            match std::mem::replace(&mut self.packages, Packages::Nothing) {
                Packages::Count(barrier) if barriers.has_passed(barrier) => (
                    Step::CountPackages,
                    Call::StockKeyPackages(Default::default()),
                ),
                Packages::Change(request) => {
                    (Step::ChangePackages, Call::StockKeyPackages(request))
                }
                waiting => {
                    self.packages = waiting;
                    return None;
                }
            }
        };
        self.under_way = Some(step);
        Some(call)
    }

    pub(crate) fn take_reply(
        &mut self,
        tx: &mut Transaction,
        account: &Account,
        reply: Reply,
    ) -> Result<(), Error> {
        match (self.under_way.take(), reply) {
            (Some(Step::CountPackages), Reply::Stocked(held)) => {
                let change = key_packages::replenish(tx, &account.me, &held)?;
                self.check_packages_by(key_packages::next_due(tx)?);
                if change != wire::StockKeyPackagesRequest::default() {
                    self.packages = Packages::Change(change);
                }
            }
            (_, Reply::Account(listed)) => {
                // To the relay, a revocation with the account's signature is another than one without.
                let listed = listed
                    .revocations
                    .iter()
                    .map(|it| (&it.device_key, !it.signature.is_empty()));
                let listed = BTreeMap::from_iter(listed);
                let unlisted = |it: &&Revocation| {
                    listed.get(&it.as_wire().device_key) < Some(&it.is_by_account())
                };
                self.unlisted = account
                    .revocations()
                    .iter()
                    .filter(unlisted)
                    .cloned()
                    .collect();
            }
            (_, Reply::Refused(refusal)) => {
                tracing::warn!(
                    "the relay refused to take key packages, a key or a revocation: {:?}",
                    refusal.message
                );
            }
            _ => {}
        }
        Ok(())
    }
}
