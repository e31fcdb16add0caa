//! Pages of the list of conversations. Only those on the page are read whole.

use std::cmp::Reverse;

use super::{
    state::Device,
    timeline::{Direction, MESSAGES, PAGE_BYTES, check_page},
};
use crate::{Conversation, ConversationPage, Error, GroupId, ListCursor, history::History};

impl Device {
    /// Up to `limit` conversations after a cursor or from the top, of the archive or of all others.
    pub fn conversations(
        &self,
        archived: bool,
        after: Option<ListCursor>,
        limit: usize,
    ) -> Result<ConversationPage, Error> {
        check_page(limit, "conversation")?;
        let mut places = Vec::new();
        for id in self.listed_ids() {
            let preferences = self.preferences(self.lead(id)?)?;
            if preferences.archived == archived {
                places.push(self.place_in_list(id, preferences.pinned)?);
            }
        }
        places.retain(|it| after.is_none_or(|after| *it < after));
        places.sort_unstable_by_key(|it| Reverse(*it));

        let (mut conversations, mut bytes) = (Vec::new(), 0);
        for place in places.iter().take(limit) {
            let group = self.group_info(place.group)?;
            let last_message = self.messages(place.group, None, 1)?.messages.pop();
            bytes += 512 + 2 * group.title.len() + group.description.len();
            bytes += group
                .state
                .iter()
                .map(|(key, it)| key.len() + it.len() + 8)
                .sum::<usize>();
            bytes += last_message.as_ref().map_or(0, |it| it.weight());
            conversations.push(Conversation {
                group,
                last_message,
            });
            if bytes > PAGE_BYTES {
                break;
            }
        }
        let next = (conversations.len() < places.len()).then(|| places[conversations.len() - 1]);
        Ok(ConversationPage {
            conversations,
            next,
        })
    }

    fn place_in_list(&self, group: GroupId, pinned: bool) -> Result<ListCursor, Error> {
        let mut active_at = 0;
        for part in self.conversations.parts(group)? {
            active_at = active_at.max(History::activity(&self.tx.vault, part)?.at);
        }
        let last = self
            .slots(group, MESSAGES, (Direction::Back, u64::MAX), 1)?
            .pop();
        let queued_at = last.as_ref().and_then(|it| it.queued_at());
        Ok(ListCursor {
            pinned,
            active_at: active_at.max(queued_at.unwrap_or(0)),
            position: last.map_or(0, |it| it.position),
            group,
        })
    }
}
