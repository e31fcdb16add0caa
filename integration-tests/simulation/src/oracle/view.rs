//! What a device shows to its user.

use sheaf_proto::PublicState;
use sheaf_sdk::{
    AccountId, Connection, DeviceId, Error, Event, EventKind, GroupId, GroupInfo, Message,
    MessageId,
};

use crate::{
    device::Device,
    simulation::Simulation,
    world::{World, short},
};

pub(super) struct View<'a> {
    pub(super) device: &'a Device,
    pub(super) id: DeviceId,
    pub(super) account: AccountId,
    pub(super) online: bool,
    pub(super) conversations: Vec<Conversation>,
}

pub(super) struct Conversation {
    /// The first group, by the relay's account.
    pub(super) origin: GroupId,
    pub(super) info: GroupInfo,
    /// Of the group that the device sends to.
    pub(super) state: PublicState,
    pub(super) events: Vec<Event>,
    /// Also those that came with a link, and so have no event.
    pub(super) messages: Vec<Message>,
}

impl<'a> View<'a> {
    /// Of every device that is not gone.
    pub(super) async fn all(simulation: &'a Simulation) -> Vec<Self> {
        let mut views = Vec::new();
        for (index, device) in simulation.devices.iter().enumerate() {
            match Self::of(simulation, index).await {
                Ok(view) => views.push(view),
                Err(_) if device.life.lock().gone => {}
                Err(error) => {
                    let what = format!("{} does not work: {error}", device.label);
                    simulation.world.violation(what);
                }
            }
        }
        views
    }

    pub(super) async fn of(simulation: &'a Simulation, index: usize) -> Result<Self, Error> {
        let device = &simulation.devices[index];
        let client = device.client().ok_or(Error::Closed)?;
        let mut conversations = Vec::new();
        for mut info in client.groups().await? {
            info.queued = client.outbox_len(info.id).await?;
            let state = client.machine(info.id).await?.public().clone();
            conversations.push(Conversation {
                origin: state.lineage().map_or(state.group(), |it| it.origin),
                state,
                events: client.group_events(info.id, 0).await?,
                messages: client.messages(info.id, None, 1_000).await?.messages,
                info,
            });
        }
        Ok(Self {
            device,
            id: client.profile().device,
            account: client.profile().account,
            online: client.connection() == Connection::Online,
            conversations,
        })
    }

    /// More than one if the device has not recognised a successor.
    pub(super) fn of_origin(&self, origin: GroupId) -> impl Iterator<Item = &Conversation> {
        let conversations = self.conversations.iter();
        conversations.filter(move |it| it.origin == origin)
    }

    /// The conversation that it sends to this group.
    pub(super) fn in_group(&self, group: GroupId) -> Option<&Conversation> {
        self.conversations
            .iter()
            .find(|it| it.state.group() == group)
    }

    pub(super) fn events(&self, origin: GroupId) -> impl Iterator<Item = &Event> {
        self.of_origin(origin).flat_map(|it| &it.events)
    }

    pub(super) fn message(&self, origin: GroupId, id: MessageId) -> Option<&Message> {
        let mut messages = self.of_origin(origin).flat_map(|it| &it.messages);
        messages.find(|it| it.id == id)
    }

    pub(super) fn reports_rollback(&self, origin: GroupId) -> bool {
        use EventKind::{Continued, RolledBack, Split};
        let mut events = self.events(origin);
        events.any(|it| matches!(it.kind, RolledBack { .. } | Continued { .. } | Split { .. }))
    }

    pub(super) fn record(&self, world: &World) {
        for it in &self.conversations {
            let (id, now, info) = (short(it.info.id), short(it.state.group()), &it.info);
            let mut line = format!(
                "ends {id} in {now}, epoch {}, {}, {:?}, {} queued:",
                info.epoch, info.status, info.title, info.queued
            );
            for Event { seq, kind, .. } in &it.events {
                let whole = format!("{kind:?}");
                let name = whole.split(['(', ' ']).next().unwrap_or_default();
                match kind {
                    EventKind::Gap(gap) => {
                        let cause = format!("{:?}", gap.cause);
                        let cause = cause.split('(').next().unwrap_or_default();
                        world.count(format!("event: Gap, {cause}"));
                    }
                    _ => world.count(format!("event: {name}")),
                }
                line += &match kind {
                    EventKind::Message(it) if it.deleted => format!(" #{seq} ({})", short(it.id)),
                    EventKind::Message(it) => format!(" #{seq} {}", it.text),
                    EventKind::Changed(_) => continue,
                    EventKind::Edited(_) | EventKind::Deleted { .. } => format!(" #{seq} {name}"),
                    EventKind::Untrusted { name, .. } => format!(" #{seq} Untrusted({name})"),
                    EventKind::Failed {
                        request, reason, ..
                    } => format!(" #{seq} Failed({request}: {reason})"),
                    _ => format!(" #{seq} {whole}"),
                };
            }
            world.note(&self.device.label, line);
        }
    }
}
