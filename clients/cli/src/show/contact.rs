//! Other people's keys.

use serde_json::{Value, json};
use sheaf_proto::daemon::Contact;

use super::{field, name};
use crate::output::{BOLD, Line, PLAIN, YELLOW};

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
    for (index, row) in digits(&contact.safety_number).chunks(20).enumerate() {
        let blocks: Vec<String> = row.chunks(5).map(String::from_iter).collect();
        let label = if index == 0 { "safety number" } else { "" };
        lines.push(field(label, blocks.join(" ")));
    }
    lines
}

/// A safety number without what separates its blocks.
pub(crate) fn digits(number: &str) -> Vec<char> {
    number.chars().filter(char::is_ascii_digit).collect()
}
