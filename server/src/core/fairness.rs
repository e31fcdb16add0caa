//! Fairness among the members that race for a group's next epoch.
//!
//! An account that is refused as stale waits on the group's wait list until it is served or its
//! patience ends. Three rules follow, and none ever delays a message:
//!
//! - A commit is held while somebody waits whom its account has already overtaken.
//! - Those who wait take turns to fetch keys, so that only one at a time builds a commit.
//! - A renewal is refused while anybody waits, since it would make that one's commit stale again.
//!
//! Nothing here is stored or needed for correctness. Time is tokio's, and order is by [`round`], on
//! which all relays of a cluster agree.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use sheaf_proto::{AccountId, DeviceId, GroupId, limits};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use crate::support::{
    tasks::{Interrupted, Tasks},
    throttle::{Quota, Share},
};

/// How long an account waits after its first loss. Each further loss doubles that.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
/// No account waits and no call is held for longer.
const LONGEST_PATIENCE: Duration = Duration::from_secs(16);
/// How long a patience that has run out is remembered, so that a slow device gets a longer one.
const MEMORY: Duration = Duration::from_secs(60);
/// How long a turn lasts that is not used.
const TURN: Duration = Duration::from_secs(2);

/// Renewals give way for as long as a commit that has lost would take to upload again at this many bytes
/// a second, up to the time that an upload may take.
const SLOW_UPLOAD: u64 = 32 << 10;
const LONGEST_UPLOAD: Duration = Duration::from_secs(300);

const WAITERS_PER_GROUP: usize = 1_024;
const WAITS_PER_ACCOUNT: usize = 256;
const WAITS: usize = 128 << 10;
const DEVICES_PER_WAIT: usize = 4;

/// Numbers a group's states in order. Each commit and each renewal begins a round, and an epoch has
/// at most one renewal for each leaf.
pub(crate) fn round(epoch: u64, renewals: u32) -> u64 {
    epoch
        .saturating_mul(u64::from(limits::GROUP_DEVICES) + 1)
        .saturating_add(renewals.into())
}

/// The wait lists of the groups in which somebody has lately lost a race.
pub(crate) struct Fairness {
    table: Mutex<Table>,
    room: Quota<AccountId>,
}

#[derive(Default)]
struct Table {
    lists: BTreeMap<GroupId, WaitList>,
    swept: Option<Instant>,
}

/// What has happened to an account in a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// A device was refused as stale while the group was in this round.
    Lost(DeviceId, u64),
    /// It is about to build a commit.
    Ready {
        admin: bool,
    },
    /// What it has lost is a commit of this size.
    Reuploading {
        bytes: u64,
    },
    /// A device's submission got any other answer.
    Served(DeviceId),
    /// Its commit began this round.
    Committed(u64),
    Removed,
}

#[derive(Default)]
struct WaitList {
    waiters: BTreeMap<AccountId, Waiter>,
    /// The round of each account's last commit, if that overtook a waiter.
    commits: BTreeMap<AccountId, u64>,
    ready: VecDeque<Ready>,
    /// When the first of them loses its turn.
    turn_ends: Option<Instant>,
    changed: Arc<Notify>,
}

struct Waiter {
    /// Those that have lost. What one device gets through does not end another's wait.
    devices: Vec<DeviceId>,
    began: Instant,
    patience: Duration,
    /// The rounds of the loss that began this wait, and of the latest.
    since: u64,
    latest: u64,
    /// Until when its commit may be on its way again.
    uploaded_by: Instant,
    _room: Share<AccountId>,
}

/// A waiter that is about to build a commit.
struct Ready {
    account: AccountId,
    admin: bool,
    /// A commit has come since it asked, which may have done what it meant to.
    outdated: bool,
}

impl Fairness {
    pub(super) fn new() -> Self {
        Self {
            table: Mutex::default(),
            room: Quota::new(WAITS_PER_ACCOUNT, WAITS),
        }
    }

    /// Waits for as long as [`Fairness::holds`] the account's commit.
    pub(crate) async fn await_overtaken(
        &self,
        group: GroupId,
        account: AccountId,
        removes: &BTreeSet<AccountId>,
        tasks: &Tasks,
    ) -> Result<(), Interrupted> {
        self.wait(group, tasks, |list, now| {
            list.held_until(account, removes, now)
        })
        .await
    }

    /// Waits until an account that has lost a race can build a commit that is likely to win.
    pub(crate) async fn await_turn(
        &self,
        group: GroupId,
        account: AccountId,
        tasks: &Tasks,
    ) -> Result<(), Interrupted> {
        self.wait(group, tasks, |list, _| list.behind_until(account))
            .await
    }

    /// `blocked` gives the time at which to look again, or `None` to go on.
    async fn wait(
        &self,
        group: GroupId,
        tasks: &Tasks,
        blocked: impl Fn(&WaitList, Instant) -> Option<Instant>,
    ) -> Result<(), Interrupted> {
        let deadline = Instant::now() + LONGEST_PATIENCE;
        while Instant::now() < deadline {
            // Made under the lock, so that it misses no change.
            let watch = |list: &WaitList, now| {
                Some((blocked(list, now)?, list.changed.clone().notified_owned()))
            };
            let Some((until, changed)) = self.read(group, watch) else {
                break;
            };
            let wait = timeout_at(until.min(deadline), changed);
            let waited = tasks.closing().run_until_cancelled(wait).await;
            waited.map(drop).ok_or(Interrupted)?;
        }
        Ok(())
    }

    /// Says whether the step has changed anything.
    pub(crate) fn note(&self, group: GroupId, account: AccountId, step: Step) -> bool {
        let (mut table, now) = (self.table.lock(), Instant::now());
        if table.swept.is_none_or(|it| now >= it + LONGEST_PATIENCE) {
            table.swept = Some(now);
            table.lists.retain(|_, list| list.forget_old(now));
        }
        let list = match step {
            Step::Lost(..) => Some(table.lists.entry(group).or_default()),
            _ => table.lists.get_mut(&group),
        };
        let Some(list) = list else {
            return false;
        };
        list.pass_unused_turns(now);
        let changed = match step {
            Step::Lost(device, round) => list.lose(account, device, round, now, &self.room),
            Step::Ready { admin } => list.queue(account, admin, now),
            Step::Reuploading { bytes } => list.waiters.get_mut(&account).is_some_and(|waiter| {
                let upload = LONGEST_UPLOAD.min(Duration::from_secs(bytes / SLOW_UPLOAD));
                waiter.uploaded_by = now + upload;
                true
            }),
            Step::Served(device) => list.serve(account, device, now),
            Step::Committed(round) => {
                let last = list.commits.entry(account).or_default();
                *last = round.max(*last);
                list.leave(account, now);
                list.ready.iter_mut().for_each(|it| it.outdated = true);
                true
            }
            Step::Removed => list.leave(account, now),
        };
        if changed {
            list.changed.notify_waiters();
        }
        if list.waiters.is_empty() {
            table.lists.remove(&group);
        }
        changed
    }

    /// Whether an account's commit must wait for others. It never waits for those whom it removes.
    pub(crate) fn holds(
        &self,
        group: GroupId,
        account: AccountId,
        removes: &BTreeSet<AccountId>,
    ) -> bool {
        self.read(group, |list, now| list.held_until(account, removes, now))
            .is_some()
    }

    /// How much longer somebody may wait in this group, if anybody does.
    pub(crate) fn contested_for(&self, group: GroupId) -> Option<Duration> {
        self.read(group, |list, now| {
            let last = list
                .waiters
                .values()
                .map(|it| it.ends().max(it.uploaded_by))
                .max()?;
            (now < last).then(|| last - now)
        })
    }

    fn read<T>(
        &self,
        group: GroupId,
        read: impl FnOnce(&WaitList, Instant) -> Option<T>,
    ) -> Option<T> {
        let (mut table, now) = (self.table.lock(), Instant::now());
        let list = table.lists.get_mut(&group)?;
        list.pass_unused_turns(now);
        read(list, now)
    }
}

impl WaitList {
    /// Only a new round makes a new loss, so repeating a call earns no patience.
    fn lose(
        &mut self,
        account: AccountId,
        device: DeviceId,
        round: u64,
        now: Instant,
        room: &Quota<AccountId>,
    ) -> bool {
        let Some(waiter) = self.waiters.get_mut(&account) else {
            let fits = self.waiters.len() < WAITERS_PER_GROUP;
            let Some(room) = room.take(account, 1).ok().filter(|_| fits) else {
                return false;
            };
            let waiter = Waiter {
                devices: vec![device],
                began: now,
                patience: FIRST_PATIENCE,
                since: round,
                latest: round,
                uploaded_by: now,
                _room: room,
            };
            self.waiters.insert(account, waiter);
            return true;
        };
        let again = round > waiter.latest;
        if again {
            if now >= waiter.ends() {
                (waiter.began, waiter.since) = (now, round);
                waiter.devices.clear();
            }
            waiter.latest = round;
            waiter.patience = LONGEST_PATIENCE.min(2 * waiter.patience);
        }
        let joins = waiter.devices.len() < DEVICES_PER_WAIT && !waiter.devices.contains(&device);
        waiter.devices.extend(joins.then_some(device));
        again || joins
    }

    fn queue(&mut self, account: AccountId, admin: bool, now: Instant) -> bool {
        if let Some(place) = self.place(account) {
            return std::mem::take(&mut self.ready[place].outdated);
        }
        let waits = self.waiters.contains_key(&account);
        if waits {
            self.ready.push_back(Ready {
                account,
                admin,
                outdated: false,
            });
            self.turn_ends.get_or_insert(now + TURN);
        }
        waits
    }

    fn serve(&mut self, account: AccountId, device: DeviceId, now: Instant) -> bool {
        let waiter = self.waiters.get_mut(&account);
        let Some(waiter) = waiter.filter(|it| it.devices.contains(&device)) else {
            return false;
        };
        waiter.devices.retain(|it| *it != device);
        !waiter.devices.is_empty() || self.leave(account, now)
    }

    fn leave(&mut self, account: AccountId, now: Instant) -> bool {
        if let Some(place) = self.place(account) {
            self.ready.remove(place);
            if place == 0 {
                self.turn_ends = self.ready.front().map(|_| now + TURN);
            }
        }
        self.waiters.remove(&account).is_some()
    }

    fn place(&self, account: AccountId) -> Option<usize> {
        self.ready.iter().position(|it| it.account == account)
    }

    /// Where one had nothing left to commit, others may have nothing either. So the outdated are
    /// sent off to catch up, and come again if they need to.
    fn pass_unused_turns(&mut self, now: Instant) {
        while let Some(end) = self.turn_ends.filter(|end| now >= *end) {
            self.ready.pop_front();
            self.ready.retain(|it| !it.outdated);
            self.turn_ends = self.ready.front().map(|_| end + TURN);
        }
    }

    /// Says whether anything is left.
    fn forget_old(&mut self, now: Instant) -> bool {
        self.waiters
            .retain(|_, it| now < it.ends().max(it.uploaded_by) + MEMORY);
        let waiting = self.waiters.values().filter(|it| now < it.ends());
        let oldest = waiting.map(|it| it.since).min().unwrap_or(u64::MAX);
        self.commits.retain(|_, round| *round > oldest);
        !self.waiters.is_empty()
    }

    /// Two accounts cannot each have overtaken the other, since a commit ends its author's wait.
    fn has_overtaken(&self, account: AccountId, waiter: &Waiter) -> bool {
        self.commits.get(&account) > Some(&waiter.since)
    }

    fn held_until(
        &self,
        account: AccountId,
        removes: &BTreeSet<AccountId>,
        now: Instant,
    ) -> Option<Instant> {
        let others = self.waiters.iter();
        others
            .filter(|(other, _)| **other != account && !removes.contains(other))
            .filter(|(_, waiter)| self.has_overtaken(account, waiter))
            .map(|(_, waiter)| waiter.ends())
            .find(|ends| now < *ends)
    }

    /// An admin waits only for admins, since its commit may be a removal. Nobody waits for an
    /// account that has overtaken it, whose commit would in turn be held.
    fn behind_until(&self, account: AccountId) -> Option<Instant> {
        let (place, waiter) = (self.place(account)?, self.waiters.get(&account)?);
        let admin = self.ready[place].admin;
        let goes_first =
            |other: &Ready| (other.admin || !admin) && !self.has_overtaken(other.account, waiter);
        let behind = self.ready.range(..place).any(goes_first);
        self.turn_ends.filter(|_| behind)
    }
}

impl Waiter {
    fn ends(&self) -> Instant {
        self.began + self.patience
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn group(number: usize) -> GroupId {
        (number as u128).to_be_bytes().into()
    }

    fn account(number: u8) -> AccountId {
        [number; 32].into()
    }

    fn device(number: u8) -> DeviceId {
        [number; 32].into()
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_ends_when_each_device_that_lost_is_served() {
        let (fairness, [waiter, winner]) = (Fairness::new(), [1, 2].map(account));
        let holds = || fairness.holds(group(0), winner, &BTreeSet::new());
        fairness.note(group(0), waiter, Step::Lost(device(1), 5));
        fairness.note(group(0), waiter, Step::Lost(device(2), 5));
        assert!(!holds());
        fairness.note(group(0), winner, Step::Committed(6));
        for served in [3, 2, 1] {
            assert!(holds());
            fairness.note(group(0), waiter, Step::Served(device(served)));
        }
        assert!(!holds() && fairness.table.lock().lists.is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn an_unused_turn_passes_and_an_admin_waits_only_for_admins() {
        let fairness = Fairness::new();
        for (number, admin) in [(1, false), (2, false), (3, true), (4, true)] {
            fairness.note(group(0), account(number), Step::Lost(device(number), 5));
            fairness.note(group(0), account(number), Step::Ready { admin });
        }
        let behind = |number| fairness.read(group(0), |list, _| list.behind_until(account(number)));
        let waiting = || [1, 2, 3, 4].map(|number| behind(number).is_some());
        assert_eq!(waiting(), [false, true, false, true]);
        advance(TURN).await;
        assert_eq!(waiting(), [false, false, false, true]);
        fairness.note(group(0), account(3), Step::Committed(6));
        assert_eq!(waiting(), [false; 4]);
    }

    #[tokio::test(start_paused = true)]
    async fn those_whose_work_is_done_wait_for_one_unused_turn_at_most() {
        let fairness = Fairness::new();
        for number in 1..=9 {
            fairness.note(group(0), account(number), Step::Lost(device(number), 5));
            fairness.note(group(0), account(number), Step::Ready { admin: false });
        }
        fairness.note(group(0), account(1), Step::Committed(6));
        let behind = || fairness.read(group(0), |list, _| list.behind_until(account(9)));
        assert!(behind().is_some());
        advance(TURN).await;
        assert!(behind().is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn one_account_takes_bounded_room_for_a_bounded_time() {
        let fairness = Fairness::new();
        let lose = |at, who| fairness.note(group(at), account(who), Step::Lost(device(who), 5));
        let noted = (0..2 * WAITS_PER_ACCOUNT).filter(|&at| lose(at, 1));
        assert_eq!(noted.count(), WAITS_PER_ACCOUNT);
        assert_eq!(fairness.table.lock().lists.len(), WAITS_PER_ACCOUNT);
        assert!(lose(0, 2));
        advance(FIRST_PATIENCE + MEMORY).await;
        fairness.note(group(0), account(3), Step::Removed);
        assert!(fairness.table.lock().lists.is_empty() && fairness.room.held() == 0);
    }
}
