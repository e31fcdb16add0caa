//! What users do. Each goes by what its own device shows, which may be out of date.

mod calling;
mod devices;

use sheaf_sdk::{Client, GroupId, GroupInfo, Member, Message, Status};

use crate::{
    calls::{Ask, Target, Text},
    plan::Habit,
    simulation::Simulation,
};

/// Whether a user would try to do something in the group.
pub(crate) fn is_in(group: &GroupInfo) -> bool {
    !matches!(
        group.status,
        Status::Left | Status::Removed | Status::Cloned
    )
}

pub(crate) fn is_admin(group: &GroupInfo, account: &str) -> bool {
    let mut members = group.members.iter();
    members.any(|it| it.name == account && it.admin)
}

/// The messages that a device shows and that are not deleted, with those that are queued last.
pub(crate) async fn messages_of(client: &Client, group: GroupId) -> Vec<(Target, Message)> {
    let page = client.messages(group, None, 1_000).await;
    let messages = page.map(|it| it.messages).unwrap_or_default().into_iter();
    Vec::from_iter(messages.filter_map(|message| {
        let (id, letter) = (message.id, Text::parse(&message.text)?.letter);
        Some((Target { id, letter }, message))
    }))
}

impl Simulation {
    /// Starts one user's call, and does not wait for it. Without a habit, one is drawn.
    pub(crate) async fn act(&mut self, habit: Option<Habit>) {
        let world = self.world.clone();
        let mut seats = Vec::new();
        for (index, client) in self.running() {
            let groups = client.groups().await.unwrap_or_default().into_iter();
            seats.extend(groups.filter(is_in).map(|it| (index, client.clone(), it)));
        }
        let is_founding = |ask: &Ask| matches!(ask, Ask::Create(_));
        let groups = self
            .calls
            .lock()
            .iter()
            .filter(|it| is_founding(&it.ask))
            .count();
        if groups == 0 || (groups < world.plan.groups || seats.is_empty()) && world.chance(0.1) {
            return self.create_group();
        }
        let mut habit = habit.or_else(|| self.draw_habit());
        // Mostly an admin tries what only admins may, and now and then somebody else.
        use Habit::{Add, Demote, Promote, Remove, Title};
        if matches!(habit, Some(Add | Remove | Promote | Demote | Title)) && world.chance(0.9) {
            let admin =
                |(index, _, group): &(usize, _, _)| is_admin(group, &self.devices[*index].account);
            if !seats.iter().any(admin) {
                habit = Some(Habit::Send);
            } else {
                seats.retain(admin);
            }
        }
        let Some((index, client, group)) = world.pick(seats) else {
            return;
        };
        if self.resolve_distrust(index, &group) {
            return;
        }
        let anybody = world.pick(&self.accounts).map(|it| it.name.clone());
        let others = |it: &&Member| it.name != self.devices[index].account || world.chance(0.3);
        let member = world
            .pick(group.members.iter().filter(others))
            .map(|it| it.name.clone());
        let (anybody, member) = (
            anybody.unwrap_or_default(),
            member.unwrap_or_else(|| self.devices[index].account.clone()),
        );
        let ask = match habit {
            Some(Habit::SendFile) => Ask::SendFile,
            Some(habit @ (Habit::Edit | Habit::Delete | Habit::Open)) => {
                return self.pick_message(index, &client, group.id, habit).await;
            }
            Some(Habit::Rotate) => Ask::Rotate,
            Some(Habit::Accept) => Ask::Accept,
            Some(Habit::Leave) if group.members.len() > 1 => Ask::Leave,
            Some(Add) => Ask::Add(anybody),
            Some(Remove) => Ask::Remove(member),
            Some(Promote) => Ask::Promote(member),
            Some(Demote) => Ask::Demote(member),
            Some(Title) => Ask::Title,
            Some(habit) if self.change_devices(index, habit).await => return,
            _ => Ask::Send,
        };
        self.ask(index, group.id, ask);
    }

    /// A member that blocks sending is removed again by an admin, or trusted.
    /// Returns whether there was one.
    pub(crate) fn resolve_distrust(&mut self, index: usize, group: &GroupInfo) -> bool {
        let Some(suspect) = group.members.iter().find(|it| it.distrust.is_some()) else {
            return false;
        };
        let removes = is_admin(group, &self.devices[index].account) && self.world.chance(0.5);
        let ask = if removes { Ask::Remove } else { Ask::Trust };
        self.ask(index, group.id, ask(suspect.name.clone()));
        true
    }

    fn draw_habit(&self) -> Option<Habit> {
        let habits = &self.world.plan.habits;
        let total: u64 = habits.iter().map(|(_, weight)| weight).sum();
        let (roll, mut sum) = (self.world.number(0..total), 0);
        habits.iter().find_map(|(habit, weight)| {
            sum += weight;
            (roll < sum).then_some(*habit)
        })
    }

    fn create_group(&mut self) {
        let Some((index, _)) = self.world.pick(self.running()) else {
            return;
        };
        let others = self.accounts.iter().map(|it| it.name.clone());
        let others = others.filter(|it| *it != self.devices[index].account);
        let names = others.filter(|_| self.world.chance(0.8)).collect();
        self.start(index, None, Ask::Create(names));
    }

    async fn pick_message(&mut self, index: usize, client: &Client, group: GroupId, habit: Habit) {
        let world = self.world.clone();
        // A user who thinks again at once finds the message still queued, behind another request.
        let at_once = habit != Habit::Open && world.chance(0.3);
        if at_once {
            let before = world.pick([Ask::Send, Ask::SendFile, Ask::Rotate]);
            self.ask(index, group, before.unwrap_or(Ask::Send));
            self.ask(index, group, Ask::Send);
            world.pause(1..2 * world.plan.latency).await;
        }
        let mut messages = messages_of(client, group).await;
        let anybodys = world.chance(0.2);
        messages.retain(|(_, it)| match habit {
            Habit::Open => it.attachment.is_some(),
            _ => it.own || anybodys,
        });
        let picked = match at_once || world.chance(0.4) {
            true => messages.pop(),
            false => world.pick(messages),
        };
        let ask = match (picked, habit) {
            (Some((target, _)), Habit::Edit) => Ask::Edit(target),
            (Some((target, _)), Habit::Delete) => Ask::Delete(target),
            (Some((target, _)), _) => Ask::Open(target),
            (None, _) => Ask::Send,
        };
        self.ask(index, group, ask);
    }
}
