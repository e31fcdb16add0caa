//! What relays tell each other through NATS. The protobuf tags are shared between releases.

use prost::Message;
use sheaf_crypto::{Secret, kdf};
use sheaf_proto::{AccountId, DeviceId, GroupId, wire};

use crate::core::{credentials, fairness::Step};

/// Keeps a message well within what NATS takes. Further joiners are woken by the heartbeat.
pub(super) const JOINERS: usize = 8_192;

#[derive(prost::Oneof)]
pub(super) enum Notification {
    #[prost(message, tag = "1")]
    Grown(Grown),
    /// A device's id.
    #[prost(bytes, tag = "2")]
    Recheck(Vec<u8>),
    #[prost(message, tag = "3")]
    Signal(Signal),
    /// The number of a pipe that has changed.
    #[prost(int64, tag = "4")]
    Pipe(i64),
    #[prost(message, tag = "5")]
    Step(FairnessStep),
    #[prost(message, tag = "6")]
    Renewed(Renewed),
}

#[derive(Message)]
pub(super) struct Renewed {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) group: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub(super) seq: u64,
    #[prost(bytes = "vec", tag = "3")]
    pub(super) device: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Grown {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) group: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub(super) seq: u64,
    #[prost(bytes = "vec", repeated, tag = "3")]
    pub(super) joiners: Vec<Vec<u8>>,
    #[prost(uint64, tag = "4")]
    pub(super) before: u64,
}

#[derive(Message)]
pub(super) struct Signal {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) group: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub(super) sender: Vec<u8>,
    #[prost(message, required, tag = "3")]
    pub(super) signal: wire::Signal,
}

/// A [`Step`] of an account on a group's wait list.
#[derive(Message)]
pub(super) struct FairnessStep {
    #[prost(bytes = "vec", tag = "1")]
    group: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    account: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    device: Vec<u8>,
    #[prost(oneof = "StepKind", tags = "4, 5, 6, 7, 8, 9")]
    kind: Option<StepKind>,
}

#[derive(prost::Oneof)]
enum StepKind {
    #[prost(uint64, tag = "4")]
    Lost(u64),
    #[prost(bool, tag = "5")]
    Ready(bool),
    #[prost(message, tag = "6")]
    Served(()),
    #[prost(uint64, tag = "7")]
    Committed(u64),
    #[prost(message, tag = "8")]
    Removed(()),
    #[prost(uint64, tag = "9")]
    Reuploading(u64),
}

impl FairnessStep {
    pub(super) fn new(group: GroupId, account: AccountId, step: Step) -> Self {
        let (kind, device) = match step {
            Step::Lost(device, epoch) => (StepKind::Lost(epoch), Some(device)),
            Step::Ready { admin } => (StepKind::Ready(admin), None),
            Step::Served(device) => (StepKind::Served(()), Some(device)),
            Step::Committed(epoch) => (StepKind::Committed(epoch), None),
            Step::Reuploading { bytes } => (StepKind::Reuploading(bytes), None),
            Step::Removed => (StepKind::Removed(()), None),
        };
        Self {
            group: group.to_vec(),
            account: account.to_vec(),
            device: device.map(DeviceId::to_vec).unwrap_or_default(),
            kind: Some(kind),
        }
    }

    pub(super) fn parse(self) -> Option<(GroupId, AccountId, Step)> {
        let device = DeviceId::from_slice(&self.device).ok();
        let step = match self.kind? {
            StepKind::Lost(epoch) => Step::Lost(device?, epoch),
            StepKind::Ready(admin) => Step::Ready { admin },
            StepKind::Served(()) => Step::Served(device?),
            StepKind::Committed(epoch) => Step::Committed(epoch),
            StepKind::Reuploading(bytes) => Step::Reuploading { bytes },
            StepKind::Removed(()) => Step::Removed,
        };
        let group = GroupId::from_slice(&self.group).ok()?;
        Some((group, AccountId::from_slice(&self.account).ok()?, step))
    }
}

#[derive(Message)]
struct Envelope {
    #[prost(oneof = "Notification", tags = "1, 2, 3, 4, 5, 6")]
    notification: Option<Notification>,
}

/// Keeps a realm's notifications apart from whatever else its NATS server carries.
#[derive(Clone)]
pub(super) struct NotificationKey(Secret);

impl NotificationKey {
    pub(super) fn new(login_key: &Secret) -> Self {
        Self(kdf(login_key.expose(), "relay-news-key", &[]))
    }

    pub(super) fn subject(&self) -> String {
        let name = kdf(self.0.expose(), "relay-news-subject", &[]);
        format!("sheaf.{}", hex::encode(&name.expose()[..8]))
    }

    pub(super) fn seal(&self, notification: Notification) -> Vec<u8> {
        let envelope = Envelope {
            notification: Some(notification),
        };
        credentials::seal(&self.0, "relay-news", &envelope.encode_to_vec())
    }

    /// `None` unless a relay of the realm has sent it, and this release knows its kind.
    pub(super) fn open(&self, sealed: &[u8]) -> Option<Notification> {
        let bytes = credentials::open(&self.0, "relay-news", sealed)?;
        Envelope::decode(bytes).ok()?.notification
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_realms_own_notifications_are_heard() {
        let [ours, theirs] =
            [(); 2].map(|()| NotificationKey::new(&Secret::random(&mut rand::rng())));
        let sealed = ours.seal(Notification::Pipe(7));
        assert!(matches!(ours.open(&sealed), Some(Notification::Pipe(7))));
        assert!(theirs.open(&sealed).is_none() && ours.open(&sealed[1..]).is_none());
        assert_ne!(ours.subject(), theirs.subject());
    }

    #[test]
    fn every_step_arrives_as_it_was_told() {
        let (group, account, device) = ([1; 16].into(), [2; 32].into(), [3; 32].into());
        for step in [
            Step::Lost(device, 0),
            Step::Ready { admin: false },
            Step::Served(device),
            Step::Committed(7),
            Step::Removed,
        ] {
            let told = FairnessStep::new(group, account, step).encode_to_vec();
            let heard = FairnessStep::decode(&told[..]).unwrap().parse();
            assert_eq!(heard, Some((group, account, step)));
        }
    }
}
