//! The bodies of the webhook's requests and answers.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use sheaf_proto::DeviceId;

use crate::config::PushFormat;

const VERSION: u32 = 1;

/// A device and its push token.
pub(super) type Recipient = (DeviceId, String);

/// The body of one request.
pub(super) struct Notice<'a> {
    pub(super) body: Value,
    /// Whom it is for, each with the text by which an answer rejects it.
    pub(super) recipients: Vec<(&'a Recipient, String)>,
}

/// A token for a Matrix push gateway. Its other fields are not passed on.
#[derive(Deserialize)]
struct Pusher {
    app_id: String,
    pushkey: String,
    #[serde(default)]
    data: Map<String, Value>,
}

#[derive(Deserialize)]
struct Answer {
    rejected: Vec<String>,
}

impl PushFormat {
    /// The requests for some devices. One whose token does not fit the format is in none.
    pub(super) fn notices<'a>(self, realm: &str, devices: &'a [Recipient]) -> Vec<Notice<'a>> {
        match self {
            Self::Sheaf => vec![sheaf(realm, devices)],
            Self::Matrix => devices.iter().filter_map(matrix).collect(),
        }
    }
}

impl<'a> Notice<'a> {
    /// The devices whose tokens are of no more use, by the body of a successful answer.
    pub(super) fn rejected(&self, answer: &[u8]) -> Vec<&'a Recipient> {
        let keys = serde_json::from_slice(answer).map_or(Vec::new(), |it: Answer| it.rejected);
        let named = self.recipients.iter().filter(|(_, key)| keys.contains(key));
        named.map(|&(recipient, _)| recipient).collect()
    }
}

fn sheaf<'a>(realm: &str, devices: &'a [Recipient]) -> Notice<'a> {
    let device = |(id, token): &Recipient| json!({ "device": id.to_string(), "token": token });
    Notice {
        body: json!({
            "version": VERSION,
            "id": new_id(),
            "realm": realm,
            "devices": Vec::from_iter(devices.iter().map(device)),
        }),
        recipients: devices.iter().map(|it| (it, it.1.clone())).collect(),
    }
}

/// Each device has a request of its own, since a gateway fails a whole request for any one of them.
/// With an `event_id` and no `type`, it wakes the app and makes up no text.
fn matrix(recipient: &Recipient) -> Option<Notice<'_>> {
    let pusher: Pusher = serde_json::from_str(&recipient.1).ok()?;
    let device = json!({ "app_id": pusher.app_id, "pushkey": pusher.pushkey, "data": pusher.data });
    let event = format!("${}", new_id());
    Some(Notice {
        body: json!({ "notification": { "event_id": event, "prio": "high", "devices": [device] } }),
        recipients: vec![(recipient, pusher.pushkey)],
    })
}

fn new_id() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}
