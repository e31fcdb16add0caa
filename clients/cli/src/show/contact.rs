//! Other people's keys.

use serde_json::{Value, json};
use sheaf_proto::{daemon::Contact, text::digit_groups};

use super::{field, name};
use crate::terminal::{BOLD, Line, PLAIN, YELLOW};

pub(crate) fn json(contact: &Contact) -> Value {
    json!({
        "name": contact.name,
        "account": contact.account,
        "trusted": contact.trusted,
        "safety_number": contact.safety_number,
    })
}

pub(crate) fn lines(contact: &Contact) -> Vec<Line> {
    let (style, verdict) = if contact.trusted {
        (PLAIN, " (trusted)")
    } else {
        (YELLOW, " (NOT trusted)")
    };
    let mut lines = vec![
        Line::styled(BOLD, name(&contact.name)).then(style, verdict),
        field("account", &contact.account),
    ];
    let digits = Vec::from_iter(digit_groups(&contact.safety_number).concat().chars());
    for (index, row) in digits.chunks(20).enumerate() {
        let blocks: Vec<String> = row.chunks(5).map(String::from_iter).collect();
        let label = if index == 0 { "safety number" } else { "" };
        lines.push(field(label, blocks.join(" ")));
    }
    lines
}
