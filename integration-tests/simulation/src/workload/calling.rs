//! Making a call, and recording it with its answer.

use std::sync::Arc;

use parking_lot::Mutex;
use sheaf_sdk::{Client, Error, GroupId, Sent, Update};
use tokio::io::AsyncReadExt;

use crate::{
    calls::{Ask, Call, Reply, Text, file, title},
    simulation::Simulation,
    world::{Moment, World, short},
};

/// A call that has been made and not yet answered.
pub(super) struct Pending {
    world: Arc<World>,
    calls: Arc<Mutex<Vec<Call>>>,
    number: usize,
    who: String,
}

impl Simulation {
    /// Starts a call about a conversation, unless the device is off.
    pub(crate) fn ask(&mut self, author: usize, group: GroupId, ask: Ask) {
        self.start(author, Some(group), ask);
    }

    pub(super) fn start(&mut self, author: usize, group: Option<GroupId>, ask: Ask) {
        let Some(client) = self.devices[author].client() else {
            return;
        };
        let pending = self.record(author, group, ask.clone());
        self.tasks.push(tokio::spawn(async move {
            let answer = match group {
                Some(group) => pending.in_group(&client, group, ask).await,
                None => pending.create(&client, ask).await,
            };
            pending.answer(answer);
        }));
    }

    pub(super) fn record(&self, author: usize, group: Option<GroupId>, ask: Ask) -> Pending {
        let (calls, who) = (&mut *self.calls.lock(), self.devices[author].label.clone());
        let place = group.map(|it| format!(" in {}", short(it)));
        let (number, place) = (calls.len(), place.unwrap_or_default());
        self.world
            .note(&who, format_args!("call {number}{place}: {ask:?}"));
        calls.push(Call {
            author,
            ask,
            group,
            seen: None,
            cursor: 0,
            span: self.world.moment()..Moment::MAX,
            began: tokio::time::Instant::now(),
            time: u64::MAX,
            answer: None,
            probe: self.probing,
        });
        Pending {
            world: self.world.clone(),
            calls: self.calls.clone(),
            number,
            who,
        }
    }
}

impl Pending {
    pub(super) fn answer(&self, answer: Result<Reply, Error>) {
        let what = format_args!("call {} -> {answer:?}", self.number);
        self.world.note(&self.who, what);
        let call = &mut self.calls.lock()[self.number];
        call.time = self.world.now();
        (call.span.end, call.answer) = (self.world.moment(), Some(answer));
    }

    async fn create(&self, client: &Client, ask: Ask) -> Result<Reply, Error> {
        let Ask::Create(names) = ask else {
            unreachable!("{ask:?} needs a group")
        };
        let created = client.create_group(&title(self.number), &names).await?;
        self.calls.lock()[self.number].group = Some(created.id);
        Ok(Reply::of(created.skipped, Reply::Skipped))
    }

    async fn in_group(&self, client: &Client, group: GroupId, ask: Ask) -> Result<Reply, Error> {
        let (number, seen) = (self.number, client.machine(group).await?.public().clone());
        {
            let call = &mut self.calls.lock()[number];
            (call.seen, call.cursor) = (Some(seen), client.last_event());
            (call.span.start, call.began) = (self.world.moment(), tokio::time::Instant::now());
        }
        let text = Text::first(number).to_string();
        let sent = |it: Sent| Reply::of(it.seq, Reply::Sent);
        Ok(match ask {
            Ask::Add(name) => Reply::of(client.add(group, &[name]).await?, Reply::Skipped),
            Ask::Remove(name) => client.remove(group, &[name]).await?.into(),
            Ask::Promote(name) => client.promote(group, &[name]).await?.into(),
            Ask::Demote(name) => client.demote(group, &[name]).await?.into(),
            Ask::Rotate => client.rotate(group).await?.into(),
            Ask::Leave => client.leave(group).await?.into(),
            Ask::Title => {
                let update = Update::default().title(&title(number));
                client.update_group(group, update).await?.into()
            }
            Ask::Accept => client.accept(group).await.map(|()| Reply::Done)?,
            Ask::Trust(name) => {
                for contact in client.contacts(&name).await? {
                    client.trust(&name, contact.account).await?;
                }
                Reply::Done
            }
            Ask::Send => sent(client.send(group, text).await?),
            Ask::SendFile => {
                let data = &file(number)[..];
                sent(client.send_attachment(group, text, "a", "", data).await?)
            }
            Ask::Edit(target) => {
                let (letter, version) = (target.letter, number);
                let text = Text { letter, version }.to_string();
                client.edit(group, target.id, &text).await?.into()
            }
            Ask::Delete(target) => client.delete(group, target.id).await?.into(),
            Ask::Open(target) => {
                let mut reader = client.open_attachment(group, target.id).await?;
                let mut data = Vec::new();
                let read = reader.read_to_end(&mut data).await;
                assert!(
                    read.is_ok() && data == file(target.letter),
                    "call {number} read another file"
                );
                Reply::Done
            }
            ask => unreachable!("{ask:?} is not about a group"),
        })
    }
}
