//! Adding what an archive has to the history. Each step leaves a history that is sound, and passes over
//! what is there already, so a restore that has broken off is finished by repeating it.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use prost::Message as _;
use sheaf_proto::limits;

use super::{archiving::portable, erasing::early_key, state::Device};
use crate::{
    AccountId, Error, GroupId, MessageId, Restored,
    api::message::check_post,
    archive::damaged,
    attachments::{FileId, blob_len},
    check_limit,
    conversations::is_own_group,
    group::{Group, Identity},
    history::{Band, History, reactions},
    membership::Membership,
    records::{
        archive::{Archived, Item},
        group::STATE,
        history::{Erased, Reactions, StoredMessage},
        membership::MembershipState,
    },
    store::Record,
};

/// The public state of one group.
const STATE_BYTES: usize = 256 << 20;

/// A transaction ends with the batch of lifted rows that takes it to this.
const LIFTED: usize = 256;

/// How far the reading of an archive has come.
pub struct Restoration {
    me: Arc<Identity>,
    /// Known once the archive has said whose it is.
    band: Option<Band>,
    /// The rows of the next conversation's group, and their size.
    state: (Vec<(Vec<u8>, Record)>, usize),
    /// What has been read and checked, and is yet to be stored.
    steps: VecDeque<Step>,
    /// For each part in the archive, the part here, unless the user has declined or forgotten that.
    parts: BTreeMap<GroupId, GroupId>,
    shown: BTreeSet<GroupId>,
    /// The conversations that are yet to make room, from the first new message on.
    unlifted: Option<BTreeSet<GroupId>>,
    /// The last message, if it was new.
    last: Option<(GroupId, MessageId)>,
    messages: u64,
}

enum Step {
    Conversation(Box<(Archived, Group)>),
    Message(Box<StoredMessage>),
    Reactions(AccountId, Reactions),
}

impl Restoration {
    /// For the device that has this identity.
    pub fn new(me: Arc<Identity>) -> Self {
        Self {
            me,
            band: None,
            state: Default::default(),
            steps: VecDeque::new(),
            parts: BTreeMap::new(),
            shown: BTreeSet::new(),
            unlifted: None,
            last: None,
            messages: 0,
        }
    }

    /// Checks the next page, which [`Device::restore_some`] is then to store.
    pub fn read(&mut self, page: &[u8]) -> Result<(), Error> {
        let mut decoder = minicbor::Decoder::new(page);
        while decoder.position() < page.len() {
            match (decoder.decode().map_err(|_| damaged())?, &self.band) {
                (Item::Origin { account, .. }, None)
                    if account != self.me.certificate.account() =>
                {
                    let problem = "the archive is another account's; recover that account first";
                    return Err(Error::Invalid(problem.into()));
                }
                (Item::Origin { time, .. }, None) => self.band = Some(Band::new(time)),
                (Item::State(part), Some(_)) => {
                    let row = Record::plain(part.0.encode_to_vec());
                    self.state.1 += size_of::<Record>() + row.data.len();
                    check_limit(self.state.1, STATE_BYTES, "bytes of a group's state")?;
                    self.state.0.push((vec![STATE], row));
                }
                (Item::Conversation(it), Some(_)) => {
                    let group =
                        Group::from_rows(&self.me.realm, 0, std::mem::take(&mut self.state).0);
                    let (id, current) = (it.id, it.record.current);
                    let is_shown =
                        !is_own_group(id) && !is_own_group(current) && !it.record.is_declined();
                    let group = group.filter(|group| is_shown && group.public().group() == current);
                    self.shown.insert(it.shown);
                    self.steps.push_back(Step::Conversation(Box::new((
                        *it,
                        group.ok_or_else(damaged)?,
                    ))));
                }
                (Item::Message(it), Some(_)) if is_valid(&it) => {
                    self.steps.push_back(Step::Message(it))
                }
                (Item::Reactions(account, it), Some(_)) if reactions::are_valid(&it) => {
                    self.steps.push_back(Step::Reactions(account, it));
                }
                _ => return Err(damaged()),
            }
        }
        Ok(())
    }

    /// What it has brought so far.
    pub fn outcome(&self) -> Restored {
        Restored {
            conversations: self.shown.len() as u64,
            messages: self.messages,
        }
    }
}

impl Device {
    /// Stores some of what has been read, and returns whether that was all.
    pub fn restore_some(&mut self, from: &mut Restoration) -> Result<bool, Error> {
        let mut changed = BTreeSet::new();
        while let Some(step) = from.steps.pop_front() {
            match step {
                Step::Conversation(it) => changed.extend(self.restore_conversation(from, *it)?),
                Step::Message(message) => {
                    let part = message.part.and_then(|it| from.parts.get(&it).copied());
                    let part = part.map_or(Ok(None), |it| self.lacking(it, &message))?;
                    if part.is_some() && !self.make_room(from, &mut changed)? {
                        from.steps.push_front(Step::Message(message));
                        break;
                    }
                    let band = from.band.as_mut().ok_or_else(damaged)?;
                    from.last = part.map(|it| (it, message.id));
                    if let Some(part) = part {
                        self.history
                            .insert_restored(&mut self.tx, part, band, *message)?;
                        from.messages += 1;
                        changed.insert(part);
                    }
                    band.advance();
                }
                Step::Reactions(account, chosen) => {
                    if let Some(message) = from.last {
                        reactions::save(&mut self.tx.vault, message, account, &chosen)?;
                    }
                }
            }
        }
        for part in changed {
            self.announce_history(part, Vec::new(), false)?;
        }
        Ok(from.steps.is_empty())
    }

    /// What the home calls an archive's file of this length, if it has the message.
    pub fn restored_file(
        &self,
        from: &Restoration,
        mut file: FileId,
        size: u64,
    ) -> Result<Option<FileId>, Error> {
        let Some(&part) = from.parts.get(&file.group) else {
            return Ok(None);
        };
        file.group = part;
        Ok(self
            .attachment_of(file)?
            .filter(|it| blob_len(it.size) == size)
            .map(|_| file))
    }

    /// Gives the part if it is new. A group that merely claims to continue it is another conversation.
    fn restore_conversation(
        &mut self,
        from: &mut Restoration,
        (it, group): (Archived, Group),
    ) -> Result<Option<GroupId>, Error> {
        let id = it.id;
        if let Some(part) = self.part_of(it.record.current).or(self.part_of(id)) {
            from.parts.insert(id, part);
            return Ok(None);
        }
        for name in [id, it.record.current] {
            if History::cleared(&self.tx.vault, name)?.forgotten_at >= Some(it.active_at) {
                return Ok(None);
            }
        }
        let mut membership = Membership::new(group, id, self.tx.now());
        membership.end(match it.left {
            true => MembershipState::Left,
            false => MembershipState::Removed,
        });
        self.edit_conversation(id, |new| *new = portable(&it.record));
        self.save(membership);
        self.merge_direct(id);
        let at = it.active_at.min(self.tx.now());
        History::edit_activity(&mut self.tx.vault, id, |activity| activity.at = at)?;
        from.parts.insert(id, id);
        Ok(Some(id))
    }

    /// Gives `part` if that is to get the message. What the user or a sender has erased stays erased.
    fn lacking(&self, part: GroupId, message: &StoredMessage) -> Result<Option<GroupId>, Error> {
        let index = History::index(&self.tx.vault, part, message.id)?;
        let is_new = index.position.is_none() && index.seen.is_none() && index.erased.is_none();
        let mut deleters = index.deleters.iter().flatten();
        let mut is_wanted = (is_new || index.erased == Some(Erased::ByRetention))
            && !deleters.any(|&(account, of_any)| of_any || account == message.account)
            && self.is_handed_over(part)
            && !self.history.is_too_old(&self.tx, message);
        let arrived = message.received.unwrap_or(message.time);
        for name in BTreeSet::from([part, self.conversations.current(part)?.id()]) {
            is_wanted = is_wanted
                && arrived >= History::cleared(&self.tx.vault, name)?.at
                && !self.tx.vault.contains(&early_key(name, message.id))?;
        }
        Ok(is_wanted.then_some(part))
    }

    /// Lifts a batch of the rows that are in the way, and returns whether none are left.
    fn make_room(
        &mut self,
        from: &mut Restoration,
        changed: &mut BTreeSet<GroupId>,
    ) -> Result<bool, Error> {
        // A clearing goes by positions.
        if self.history.is_clearing() {
            return Ok(false);
        }
        let unlifted = match &mut from.unlifted {
            Some(unlifted) => unlifted,
            unknown => unknown.insert(self.history.begin_lifting(&mut self.tx.vault)?),
        };
        let start = self.history.layout();
        while let Some(&part) = unlifted.first()
            && self.history.layout() - start < LIFTED
        {
            let before = self.history.layout();
            if !self.history.lift(&mut self.tx.vault, part)? {
                unlifted.remove(&part);
            }
            changed.extend((self.history.layout() > before).then_some(part));
        }
        Ok(unlifted.is_empty())
    }
}

/// Whether a device could have put it in an archive.
fn is_valid(message: &StoredMessage) -> bool {
    message.post().is_none_or(|it| check_post(it).is_ok())
        && message.sender.len() <= limits::NAME_BYTES
        && message.expires.is_none()
        && message.failure.is_none()
        && message.event.is_none()
        && message.evidence.is_none()
}
