//! The history as one JSON document, with a line for each conversation's head and for each message.

use serde_json::{Value, json};

use super::state::Device;
use crate::{Error, GroupId, Message, MessageState, TimelineRow, store::Table};

/// The version of the document. It rises if a field goes or changes its meaning.
const VERSION: u32 = 1;
const ROWS: usize = 256;

/// How far an export has come.
pub struct ExportMark {
    /// What comes before the next conversation. `None` after the end.
    lead_in: Option<String>,
    /// Last first.
    due: Vec<GroupId>,
    open: Option<Open>,
    layout: usize,
}

/// The conversation whose messages are being written.
struct Open {
    group: GroupId,
    next: u64,
    separator: &'static str,
}

impl Device {
    /// Begins a document of one conversation or of all, and gives its first piece.
    pub fn begin_export(&self, group: Option<GroupId>) -> Result<(ExportMark, String), Error> {
        let due = match group {
            Some(group) => vec![self.group_info(group)?.id],
            None => self.listed_ids().into_iter().rev().collect(),
        };
        let profile = self.profile();
        let head = json!({ "version": VERSION, "exported": self.tx.now(), "realm": profile.realm, "name": profile.name, "account": profile.account });
        let mark = ExportMark {
            lead_in: Some("\n".into()),
            due,
            open: None,
            layout: self.history.layout(),
        };
        Ok((mark, with_list(&head, "conversations")))
    }

    /// The next piece, or `None` after the last.
    pub fn export_piece(&self, mark: &mut ExportMark) -> Result<Option<String>, Error> {
        self.history.check_layout(mark.layout)?;
        if let Some(open) = &mut mark.open {
            let (mut text, more) = self.export_messages(open)?;
            if !more {
                text.push_str("\n]}");
                mark.open = None;
            }
            return Ok(Some(text));
        }
        let Some(lead_in) = mark.lead_in.take() else {
            return Ok(None);
        };
        // One may have been forgotten meanwhile.
        let is_known = |it: &GroupId| self.conversations.parts(*it).is_ok();
        let Some(group) = std::iter::from_fn(|| mark.due.pop()).find(is_known) else {
            return Ok(Some("\n]}\n".into()));
        };
        let it = self.group_info(group)?;
        let members = Vec::from_iter(it.members.into_iter().map(|it| it.name));
        let head = json!({ "id": it.id, "title": it.title, "description": it.description, "direct": it.direct, "status": it.status.to_string(), "members": members });
        mark.open = Some(Open {
            group,
            next: 0,
            separator: "\n  ",
        });
        mark.lead_in = Some(",\n".into());
        Ok(Some(lead_in + &with_list(&head, "messages")))
    }

    /// Also says whether there are more.
    fn export_messages(&self, open: &mut Open) -> Result<(String, bool), Error> {
        let mut text = String::new();
        let page = match self.page(
            open.group,
            &[Table::Timeline, Table::Silent],
            (open.next, 0, ROWS),
        ) {
            Err(Error::UnknownGroup(_)) => return Ok((text, false)),
            page => page?,
        };
        for row in page.rows {
            if let TimelineRow::Message(message @ Message { expires: None, .. }) = row
                && !self.is_queued_to_disappear(&message)?
            {
                text += std::mem::replace(&mut open.separator, ",\n  ");
                text += &message_json(message).to_string();
            }
        }
        open.next = page.newer.map_or(0, |it| it + 1);
        Ok((text, page.newer.is_some()))
    }

    fn is_queued_to_disappear(&self, message: &Message) -> Result<bool, Error> {
        Ok(
            message.state == MessageState::Queued
                && self.conversations.lifetime(message.group)? > 0,
        )
    }
}

/// The start of an object that has these fields, and then a list.
fn with_list(fields: &Value, name: &str) -> String {
    let text = fields.to_string();
    format!("{},\"{name}\":[", text.strip_suffix('}').unwrap_or(&text))
}

/// What a message does not have is left out.
fn message_json(it: Message) -> Value {
    let state = match it.state {
        MessageState::Queued => Some("queued"),
        MessageState::Failed(_) => Some("failed"),
        MessageState::Sent | MessageState::Read => None,
    };
    let file = |it: crate::Attachment| json!({ "name": it.name, "media_type": it.media_type, "size": it.size });
    let custom =
        |it: crate::Custom| json!({ "content_type": it.content_type, "hex": hex::encode(it.data) });
    let reaction =
        |it: crate::Reaction| json!({ "emoji": it.emoji, "count": it.count, "by": it.by });
    let mut all = json!({
        "id": it.id, "sender": it.sender, "time": it.time, "text": it.text, "state": state,
        "reply_to": it.reply_to, "mentions": it.mentions, "attachment": it.attachment.map(file),
        "custom": it.custom.map(custom), "reactions": Vec::from_iter(it.reactions.into_iter().map(reaction)),
        "forwarded": it.forwarded, "edited": it.edited, "deleted": it.deleted, "silent": it.silent, "untrusted": !it.trusted,
    });
    if let Value::Object(fields) = &mut all {
        let is_blank =
            |it: &Value| it.is_null() || it == false || it.as_array().is_some_and(Vec::is_empty);
        fields.retain(|_, it| !is_blank(it));
    }
    all
}
