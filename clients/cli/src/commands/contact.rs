//! `contact`.

use serde_json::json;
use sheaf_proto::daemon::{Contact, ListContactsRequest, TrustContactRequest};

use crate::{
    Failure,
    args::ContactCommand,
    output::{BOLD, Line, Output, PLAIN, YELLOW},
    session::{Api, Session, Wait},
    show::{self, field},
};

pub(super) async fn run(
    command: ContactCommand,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up_to_show(Wait::Briefly).await?;
    let (ContactCommand::Show { name } | ContactCommand::Trust { name, .. }) = &command;
    let request = ListContactsRequest { name: name.clone() };
    let contacts = session.ask(Api::list_contacts, request).await?.contacts;
    if contacts.is_empty() {
        let problem = format!("this device has seen no key for {}", show::name(name));
        return Err(Failure::new(problem).hint("it learns a key when you first share a group"));
    }
    match &command {
        ContactCommand::Show { .. } => {
            contacts.iter().try_for_each(|it| print(it, output))?;
            output.lines(["If they see the same number for you, nobody is in between."])
        }
        ContactCommand::Trust { safety_number, .. } => {
            let contact = choose(contacts, &safety_number.concat())?;
            let Contact { name, account, .. } = contact.clone();
            session
                .ask(Api::trust_contact, TrustContactRequest { name, account })
                .await?;
            print(
                &Contact {
                    trusted: true,
                    ..contact
                },
                output,
            )
        }
    }
}

/// The key that has the typed safety number or, without one, the only key that could be meant.
fn choose(mut contacts: Vec<Contact>, typed: &str) -> Result<Contact, Failure> {
    if !typed.is_empty() {
        let fits = |it: &Contact| digits(&it.safety_number) == digits(typed);
        return contacts.into_iter().find(fits).ok_or_else(|| {
            Failure::new("no key of this name has that safety number")
                .hint("check all 80 digits; if they really differ, somebody may be in between")
        });
    }
    if contacts.iter().any(|it| !it.trusted) {
        contacts.retain(|it| !it.trusted);
    }
    <[Contact; 1]>::try_from(contacts)
        .map(|[only]| only)
        .map_err(|several| {
            Failure::new(format_args!("{} keys go by this name", several.len()))
                .hint("give the safety number too: `sheaf contact trust NAME DIGITS...`")
        })
}

fn print(contact: &Contact, output: &Output) -> Result<(), Failure> {
    let Contact {
        name,
        account,
        trusted,
        safety_number,
    } = contact;
    let value = json!({
        "name": name, "account": account, "trusted": trusted, "safety_number": safety_number,
    });
    let verdict = if *trusted {
        (PLAIN, " (trusted)")
    } else {
        (YELLOW, " (NOT trusted)")
    };
    let mut lines = vec![
        Line::styled(BOLD, show::name(name)).then(verdict.0, verdict.1),
        field("account", account),
    ];
    for (index, row) in digits(safety_number).chunks(20).enumerate() {
        let blocks: Vec<String> = row.chunks(5).map(String::from_iter).collect();
        lines.push(field(
            if index == 0 { "safety number" } else { "" },
            blocks.join(" "),
        ));
    }
    output.result(&value, lines)
}

fn digits(number: &str) -> Vec<char> {
    number.chars().filter(char::is_ascii_digit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(keys: &[(&str, bool)], typed: &str) -> Option<String> {
        let contact = |&(number, trusted): &(&str, bool)| Contact {
            safety_number: number.into(),
            trusted,
            ..Contact::default()
        };
        choose(keys.iter().map(contact).collect(), typed)
            .ok()
            .map(|it| it.safety_number)
    }

    #[test]
    fn a_key_is_trusted_only_if_it_is_clear_which() {
        let keys = [("11 11", true), ("22 22", false), ("33 33", false)];
        assert_eq!(chosen(&keys[..1], "").as_deref(), Some("11 11"));
        assert_eq!(chosen(&keys[..2], "").as_deref(), Some("22 22"));
        assert_eq!(chosen(&keys, "3-333\n").as_deref(), Some("33 33"));
        for typed in ["", "33", "4444", "yes"] {
            assert_eq!(chosen(&keys, typed), None, "{typed:?}");
        }
    }
}
