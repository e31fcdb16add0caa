//! What must be true once the faults have stopped and the devices have settled.
//!
//! Who was in which group, and what was sent there in which order, is read from the relay's disk
//! write by write. Faults are known from the simulation. Devices are only asked what a user sees.
//!
//! # The promises
//!
//! - **Calls.** Every call ends done, or failed for a cause that the logs or a fault of that very
//!   device bear out during that very call. What is said to be done is in the log, once. A queued
//!   request is carried out or reported as failed. A queued message goes out as it was last edited.
//! - **Membership.** Accounts come and go, and roles change, only as somebody asked. An account
//!   outlives its last device. Nobody sends to an account whose removal it could have read.
//! - **Agreement.** Every device of a member is in the group, with the relay's epoch, members and
//!   admins, and the same authenticator and title as the others. Every other device knows that it
//!   is out. An invitation that one device has accepted is accepted on its account's others.
//! - **Liveness.** Every member can send one more message, and every member gets it.
//! - **Delivery.** Each post, edit and deletion that the relay ever wrote is with each device that
//!   had a leaf at that point, or lies in a gap that the device reports. That holds for what a
//!   restored relay has lost too. A history has nothing twice, and nothing from outside its stay.
//! - **No alarm without a cause.** A gap, a closed epoch or a warning of a copy needs a fault that
//!   struck that device or its sender, at that place in the log. Nothing excuses `RelayFault`.
//!
//! # The exceptions that the design forces
//!
//! Each covers only the device, the group and the entries concerned. A run counts them as `excused`.
//!
//! | After | This may happen | Because |
//! |---|---|---|
//! | a revocation | The device misses messages, and its outbox stays. | The relay shuts it out at once. |
//! | a device's restore | What it queued after the backup is never sent. | Only the lost store had it. |
//! | a device's restore | A message of its former self is `Unreadable`, and is sent again. | Both spent one key. |
//! | a device's restore | A message that was given up is sent after all, or one that was sent is given up. | The backup still has it queued. |
//! | a device's restore | An edit of a queued message is lost. | The backup lacks the edit, or does not know that the first version is out. |
//! | a device's restore | A post that it had deleted is `Unreadable`, or new to one who never had it. | The backup still has it queued. |
//! | a device's second restore | It revokes itself as a copy. | Within a week of its repair, a backup looks like a clone. |
//! | an expiry | A message whose answer was lost is in the log twice, or is also reported as failed. | The relay's receipt expires with it. Readers drop the repeat. |
//! | an absence or a relay's restore | A joiner cannot open its welcome. | The key package was erased or used, or reached the relay after its device had given it up. |
//! | a new account key | A contact distrusts it until its user verifies it, and adds none of its devices. The account loses a role. | The device that signed it is new to them. |
//! | a gap | The title is empty, or an invitation is still a request. | No admin has the title, or the acceptance lay in the gap. |
//! | a relay's restore | A lost message is only reported as a gap. | It is over a week old, or its reader was out of the group since. |
//! | a relay's restore | A lost message does not come. | It was deleted, or its sender is revoked, removed or not in the reader's successor. |
//! | a relay's restore | A device is left out of the successor, or stays in one that lost, and is told. | The two logs disagree on it or on the admins, its removal was queued, or its own successor still lacked the rival's founder. |
//! | a relay's restore | A device that is added to such a group afterwards reports nothing. | Its inviter was told. |
//! | a relay's restore | Members stay in a successor that another outranks, unaware. | No working device is in both, or only accounts that are not members vouch for it. |
//! | a relay's restore | A device that was linked into a successor does not read the first group. | Anybody could have founded one with that id. |
//! | a relay's restore | A device whose removal was lost stays out, though the old group lists it. | It has erased its place there. |
//! | a relay's restore | A file from before an account's removal stays shut, though the account is back. | The relay has lost the commit that added it again. |
//! | two restores of the relay | A device stays in the old group, unaware. | The second lost the notice. |
//! | a relay's restore | An admin's deletion in a group that has lost counts only from its backlog. | The admin may have been demoted since. |
//! | both restores | A lost message does not come. | Its sender has forgotten it, or its reader had acknowledged it before forgetting it. |

mod agreement;
mod calls;
mod causes;
mod delivery;
mod history;
mod keys;
mod membership;
mod view;

use sheaf_sdk::{AccountId, DeviceId, GroupId, MessageId};
use view::{Conversation, View};

use crate::{
    Fault,
    calls::{Ask, Call},
    device::Device,
    ledger::{Entry, Ledger, Said},
    simulation::Simulation,
    world::World,
};

/// All that the checks go by.
struct Case<'a> {
    simulation: &'a Simulation,
    world: &'a World,
    ledger: &'a Ledger,
    calls: &'a [Call],
    views: &'a [View<'a>],
}

pub(crate) async fn judge(simulation: &Simulation) {
    let (world, views) = (&simulation.world, View::all(simulation).await);
    Case::with(simulation, &views, |case| {
        for view in &views {
            view.record(world);
            case.check_history(view);
            case.check_delivery(view);
        }
        case.check_calls();
        case.check_membership();
        case.check_agreement();
    });
    let excuses = [Fault::DeviceRestore, Fault::RelayRestore, Fault::Expiry];
    if !excuses.into_iter().any(|fault| world.has_struck(fault)) {
        world.count("seeds with no restore and no expiry");
    }
}

/// Checks what the last messages would hide, since sending accepts an invitation.
pub(crate) async fn judge_settled(simulation: &Simulation) {
    let views = View::all(simulation).await;
    Case::with(simulation, &views, |case| case.check_acceptance());
}

/// Checks a history that is about to be overwritten or lost.
pub(crate) async fn judge_history(simulation: &Simulation, device: usize) {
    if let Ok(view) = View::of(simulation, device).await {
        let views = [view];
        Case::with(simulation, &views, |case| case.check_history(&views[0]));
    }
}

impl<'a> Case<'a> {
    fn with(simulation: &Simulation, views: &[View<'_>], check: impl FnOnce(&Case<'_>)) {
        check(&Case {
            simulation,
            world: &simulation.world,
            ledger: &simulation.world.ledger.lock(),
            calls: &simulation.calls.lock(),
            views,
        });
    }

    fn fail(&self, device: &Device, what: impl std::fmt::Display) {
        self.world.violation(format!("{} {what}", device.label));
    }

    fn excuse(&self, why: &str) {
        self.world.count(format!("excused: {why}"));
    }

    fn device(&self, id: DeviceId) -> &'a Device {
        let mut devices = self.simulation.devices.iter();
        devices
            .find(|it| it.id() == Some(id))
            .expect("it has registered")
    }

    fn view(&self, id: DeviceId) -> Option<&'a View<'a>> {
        self.views.iter().find(|it| it.id == id)
    }

    fn author(&self, call: &Call) -> &'a Device {
        &self.simulation.devices[call.author]
    }

    fn account(&self, name: &str) -> AccountId {
        self.simulation.account(name).id
    }

    /// The calls about a conversation. One that failed to create a group may be about any.
    fn calls_in(&self, origin: GroupId) -> impl Iterator<Item = &'a Call> {
        let ledger = self.ledger;
        self.calls.iter().filter(move |call| match call.group {
            Some(group) => ledger.origin(group) == origin,
            None => matches!(call.ask, Ask::Create(_)),
        })
    }

    /// The entries that have a message as a post, in the order of writing.
    fn posts(&self, id: MessageId) -> impl Iterator<Item = &'a Entry> {
        let entries = self.ledger.entries.iter();
        entries.filter(move |entry| {
            entry
                .message()
                .is_some_and(|it| it.id == id && matches!(it.said, Said::Post(_)))
        })
    }

    /// Whether the relay has lost entries of this conversation.
    fn was_rolled_back(&self, origin: GroupId) -> bool {
        self.ledger.disputed(origin).next().is_some()
    }
}
