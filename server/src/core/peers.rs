//! What a relay needs of the others that share its storage.

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use sheaf_proto::{AccountId, DeviceId, GroupId, Hash, Refusal, wire};

use super::{fairness::Step, pipe_end::End};
use crate::storage::Stored;

/// The other relays of a cluster. Telling them something never waits and never fails. If it is lost,
/// they find it in storage a little later, except for signals and steps of a race.
#[async_trait]
pub(crate) trait Peers: Send + Sync {
    /// Fails while this relay cannot learn what the others write.
    fn check_in_touch(&self) -> Stored<()>;

    /// Tells them that a log has durably grown from one end to another.
    fn grown(&self, group: GroupId, ends: (u64, u64), joiners: &[DeviceId]);

    /// Tells them of a renewal at `seq` that only the streams of its own device are woken for.
    fn renewed(&self, group: GroupId, seq: u64, device: DeviceId);

    /// Tells them that a device may have lost its access.
    fn recheck(&self, device: DeviceId);

    fn signal(&self, group: GroupId, sender: DeviceId, signal: &wire::Signal);

    /// Tells them of a step in a race for an epoch, so that the race is fair across relays.
    fn step(&self, group: GroupId, account: AccountId, step: Step);

    /// Uses up a challenge. False if another relay has.
    async fn redeem(&self, challenge: &[u8]) -> Stored<bool>;

    /// Lets a pipe be joined through another relay, for as long as the result is held.
    async fn list_pipe(&self, key: Hash) -> Result<RemoteJoiner, Refusal>;

    /// The opener of a pipe at another relay, unless there is none or somebody has joined it.
    async fn join_pipe(&self, key: Hash) -> Stored<Option<End>>;
}

/// Gives whoever joins a pipe through another relay.
pub(crate) type RemoteJoiner = BoxFuture<'static, Result<End, Refusal>>;
