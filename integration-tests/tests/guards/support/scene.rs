//! A group of three, with a record of the truth to hold a member's view against.

use std::cell::RefCell;

use sheaf_load::stage::{agree, found, history, say, texts};
use sheaf_proto::wire::{self, FollowResponse, follow_response::Kind};
use sheaf_sdk::{AccountId, Client, Distrust, Error, EventKind, GroupId, GroupInfo, Options};

use super::{
    wiretap::Head,
    world::{Member, World, quiet},
};

/// Alice is the admin. Nothing that Carol receives is tampered with, except to make her repair.
pub(crate) struct Scene {
    pub(crate) world: World,
    pub(crate) group: GroupId,
    pub(crate) alice: Member,
    pub(crate) bob: Member,
    pub(crate) carol: Member,
    /// Senders and texts.
    said: RefCell<Vec<(AccountId, String)>>,
    /// The epochs that are known to be real.
    epochs: RefCell<Vec<GroupInfo>>,
}

/// How a client tells its user that something is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Report {
    RelayFault,
    Unreadable,
    Gap,
    CannotOpen,
    Restored,
}

impl Scene {
    pub(crate) async fn start() -> Self {
        Self::start_with(Options::in_memory().key_packages(2)).await
    }

    /// Gives Bob these options.
    pub(crate) async fn start_with(options: Options) -> Self {
        let world = World::start().await;
        let alice = world.register("alice").await;
        let bob = world.register_with(options, "bob").await;
        let carol = world.register("carol").await;
        let group = found(&alice, &[&bob, &carol]).await;
        let (said, epochs) = Default::default();
        let scene = Self {
            world,
            group,
            alice,
            bob,
            carol,
            said,
            epochs,
        };
        scene.settle().await;
        scene
    }

    /// Lets everybody finish, and notes the epoch as a real one.
    pub(crate) async fn settle(&self) {
        quiet().await;
        self.vouch(&self.carol).await;
    }

    /// Notes the epoch of a member that has not been lied to as a real one.
    pub(crate) async fn vouch(&self, witness: &Client) {
        let info = self.info(witness).await;
        self.epochs.borrow_mut().push(info);
    }

    pub(crate) async fn say(&self, member: &Client, text: &str) {
        self.said
            .borrow_mut()
            .push((member.profile().account, text.into()));
        say(member, self.group, text).await;
        self.settle().await;
    }

    pub(crate) async fn rotate(&self, member: &Client) {
        member.rotate(self.group).await.unwrap().done().unwrap();
        self.settle().await;
    }

    pub(crate) async fn add(&self, member: &Member) {
        let skipped = self.alice.add(self.group, &[member.name()]).await;
        assert_eq!(skipped.unwrap().done().unwrap(), []);
        self.settle().await;
    }

    /// Registers an account and adds it.
    pub(crate) async fn join(&self, name: &str) -> Member {
        let member = self.world.register(name).await;
        self.add(&member).await;
        member
    }

    pub(crate) async fn remove(&self, name: &str) {
        self.alice
            .remove(self.group, &[name])
            .await
            .unwrap()
            .done()
            .unwrap();
        self.settle().await;
    }

    pub(crate) async fn promote(&self, name: &str) {
        self.alice
            .promote(self.group, &[name])
            .await
            .unwrap()
            .done()
            .unwrap();
        self.settle().await;
    }

    /// Keeps the member's shares of the commits that `commits` makes from it, so that it repairs.
    pub(crate) async fn provoke_repair(&self, member: &Member, commits: impl Future<Output = ()>) {
        member.unplug();
        commits.await;
        member.tap.drop_shares();
        member.reconnect().await;
        member.tap.behave();
        self.settle().await;
    }

    /// Tells the member that the relay has lost what it has read.
    pub(crate) async fn fake_rollback(&self, member: &Member) {
        member
            .tap
            .inject([self.delivery(Kind::RolledBack(Default::default()))]);
        self.settle().await;
    }

    pub(crate) fn delivery(&self, kind: Kind) -> FollowResponse {
        FollowResponse {
            group: self.group.to_vec(),
            kind: Some(kind),
        }
    }

    pub(crate) fn entry(&self, seq: u64, kind: wire::entry::Kind) -> FollowResponse {
        self.delivery(Kind::Entry(wire::Entry {
            seq,
            kind: Some(kind),
        }))
    }

    pub(crate) fn head(&self) -> Head {
        self.world.wiretap.head(&self.world.realm, self.group)
    }

    pub(crate) async fn info(&self, member: &Client) -> GroupInfo {
        member.group(self.group).await.unwrap()
    }

    pub(crate) async fn names(&self, member: &Client) -> Vec<String> {
        let members = self.info(member).await.members;
        members.into_iter().map(|member| member.name).collect()
    }

    pub(crate) async fn texts(&self, member: &Client) -> Vec<String> {
        texts(member, self.group).await
    }

    pub(crate) async fn events(&self, member: &Client) -> Vec<EventKind> {
        let events = history(member, self.group).await;
        events.into_iter().map(|event| event.kind).collect()
    }

    pub(crate) async fn reports(&self, member: &Client) -> Vec<Report> {
        let report = |kind| match kind {
            EventKind::RelayFault { .. } => Some(Report::RelayFault),
            EventKind::Unreadable { .. } => Some(Report::Unreadable),
            EventKind::Gap(_) => Some(Report::Gap),
            EventKind::CannotOpen { .. } => Some(Report::CannotOpen),
            EventKind::Restored | EventKind::Cloned => Some(Report::Restored),
            _ => None,
        };
        self.events(member)
            .await
            .into_iter()
            .filter_map(report)
            .collect()
    }

    /// Checks that one account alone keeps the member from sending, and that the member was told.
    pub(crate) async fn assert_blocked(&self, member: &Client, by: &str, why: Distrust) {
        let sent = member.send(self.group, "not for them").await;
        let blocked = matches!(&sent, Err(Error::Untrusted { name, reason, .. }) if name == by && *reason == why);
        assert!(blocked, "{sent:?}");
        let members = self.info(member).await.members.into_iter();
        let flagged = members.filter_map(|it| Some((it.name, it.distrust?)));
        assert_eq!(Vec::from_iter(flagged), [(by.to_owned(), why)]);
        let tells = |kind: &EventKind| matches!(kind, EventKind::Untrusted { name, reason, .. } if name == by && *reason == why);
        assert!(self.events(member).await.iter().any(tells));
    }

    /// What a member shows of another.
    pub(crate) async fn member(&self, viewer: &Client, name: &str) -> sheaf_sdk::Member {
        let mut members = self.info(viewer).await.members.into_iter();
        members.find(|it| it.name == name).unwrap()
    }

    /// Checks that the member's last fault names this rule.
    pub(crate) async fn assert_fault(&self, member: &Client, rule: &str) {
        let events = self.events(member).await;
        let fault = events.iter().rev().find_map(|kind| match kind {
            EventKind::RelayFault { detail, .. } => Some(detail),
            _ => None,
        });
        assert!(
            fault.is_some_and(|it| it.contains(rule)),
            "no fault for {rule}: {events:?}"
        );
    }

    /// Checks that the member has only true messages, each once, and is in a real epoch.
    pub(crate) async fn assert_true_view(&self, member: &Client) {
        let mut unread = self.said.borrow().clone();
        for kind in self.events(member).await {
            if let EventKind::Message(message) = kind {
                let claim = (message.account, message.text);
                let index = unread.iter().position(|said| *said == claim);
                unread.remove(index.unwrap_or_else(|| panic!("false or repeated: {claim:?}")));
            }
        }
        let view = self.info(member).await;
        let is_real = |real: &GroupInfo| {
            let same_secrets =
                view.authenticator.is_none() || view.authenticator == real.authenticator;
            same_secrets && real.epoch == view.epoch && roster(real) == roster(&view)
        };
        assert!(
            self.epochs.borrow().iter().any(is_real),
            "no real epoch: {view:?}"
        );
    }

    /// Checks the member's view, lets the relay behave, and checks that the member then takes part.
    pub(crate) async fn assert_recovers(&self, member: &Member) {
        self.settle().await;
        self.assert_true_view(member).await;
        member.tap.behave();
        member.reconnect().await;
        self.assert_all_talk(&[member, &self.carol]).await;
        self.assert_true_view(member).await;
    }

    /// Checks that the members agree with Alice, and that each reads what each says.
    pub(crate) async fn assert_all_talk(&self, members: &[&Client]) {
        agree(&[&[&*self.alice], members].concat(), self.group).await;
        for speaker in members {
            let text = format!("message {}", self.said.borrow().len());
            self.say(speaker, &text).await;
            for reader in members {
                assert_eq!(self.texts(reader).await.last(), Some(&text), "{reader:?}");
            }
        }
    }
}

fn roster(info: &GroupInfo) -> impl PartialEq + '_ {
    let members = info.members.iter();
    Vec::from_iter(members.map(|it| (&it.name, it.account, it.admin, &it.devices)))
}
