//! What one key rotation cost.

use serde_json::{Value, json};
use sheaf_crypto::xwing;
use sheaf_sdk::Traffic;

use crate::{
    show::{count, thousands},
    terminal::{BOLD, DIM, Line, PLAIN},
};

pub(super) struct Figures {
    committer: Traffic,
    /// What each of the other members received, in rising order.
    received: Vec<u64>,
}

impl Figures {
    /// From each member's bytes, the committer's first. There are at least two.
    pub(super) fn new(traffic: &[Traffic]) -> Self {
        let mut received: Vec<u64> = traffic[1..].iter().map(|it| it.received).collect();
        received.sort_unstable();
        Self {
            committer: traffic[0],
            received,
        }
    }

    pub(super) fn json(&self) -> Value {
        json!({
            "tree": "fresh",
            "recipients": self.recipients(),
            "measured": {
                "committer_sent": self.committer.sent,
                "committer_fetched": self.committer.received,
                "member_received": self.median(),
                "member_received_max": self.received.last(),
            },
            "calculated": {
                "xwing_ciphertext": xwing::CIPHERTEXT_LEN,
                "xwing_ciphertexts": self.xwing(),
            },
        })
    }

    pub(super) fn lines(&self, suite: &str) -> Vec<Line> {
        let row = |label: &str, ours: u64, theirs: &str| {
            Line::from(format!("   {label:<22}"))
                .then(BOLD, format!("{:>10}", thousands(ours)))
                .then(PLAIN, format!("{theirs:>14}"))
        };
        let (xwing, recipients) = (
            thousands(self.xwing()),
            count(self.recipients(), "recipient"),
        );
        let each = thousands(xwing::CIPHERTEXT_LEN as u64);
        let notes = [
            "Measured on the sockets, with TLS and HTTP/2. Members keep only hashes of".into(),
            "keys, so a committer fetches the keys that it needs. The tree was fresh,".into(),
            "the committer's worst case, so every other member was a recipient.".into(),
            format!("X-Wing is {recipients} × {each} bytes: ciphertexts alone, without keys or"),
            "signatures, and with the whole commit going to every member, as in MLS.".into(),
        ];
        let mut lines = vec![
            Line::styled(
                BOLD,
                format!(
                    "{:<25}{:>10}{:>14}",
                    "Bytes of the rotation", "Sheaf", "X-Wing"
                ),
            ),
            Line::styled(DIM, format!("{:>35}{:>14}", "measured", "calculated")),
            row("committer sent", self.committer.sent, &xwing),
            row("committer fetched", self.committer.received, "-"),
            row("one member received", self.median(), &xwing),
            Line::default(),
        ];
        lines.extend(notes.map(|note: String| Line::styled(DIM, format!("   {note}"))));
        if suite != "xwing" && self.xwing() < self.committer.sent {
            lines.push(Line::default());
            lines.push(
                "   In a group this small the fixed costs dominate. Try --members 1000.".into(),
            );
        }
        lines
    }

    fn recipients(&self) -> u64 {
        self.received.len() as u64
    }

    fn median(&self) -> u64 {
        self.received[self.received.len() / 2]
    }

    fn xwing(&self) -> u64 {
        self.recipients() * xwing::CIPHERTEXT_LEN as u64
    }
}
