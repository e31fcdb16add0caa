//! `sheaf contact`: safety numbers, trust and blocking.

use serde_json::json;
use sheaf_proto::{
    Name,
    daemon::{
        Contact, DistrustContactRequest, ListBlockedRequest, ListContactsRequest,
        SetBlockedRequest, TrustContactRequest,
    },
    text::digit_groups,
};

use crate::{
    args::ContactCommand,
    failure::Failure,
    output::Output,
    session::{Api, Session, Wait},
    show,
    terminal::tell,
};

pub(super) async fn run(
    command: ContactCommand,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up_to_show(Wait::Briefly).await?;
    match command {
        ContactCommand::Show { name } => {
            keys(name, session)
                .await?
                .iter()
                .try_for_each(|it| print(it, output))?;
            output.lines(["If they see the same number for you, nobody is in between."])
        }
        ContactCommand::Trust {
            name,
            safety_number,
        } => {
            let mut contact = choose(keys(name, session).await?, &safety_number.join(" "))?;
            let Contact { name, account, .. } = contact.clone();
            session
                .ask(Api::trust_contact, TrustContactRequest { name, account })
                .await?;
            contact.trusted = true;
            print(&contact, output)
        }
        ContactCommand::Distrust { name } => {
            for mut contact in keys(name, session).await? {
                let Contact { name, account, .. } = contact.clone();
                let request = DistrustContactRequest { name, account };
                session.ask(Api::distrust_contact, request).await?;
                contact.trusted = false;
                print(&contact, output)?;
            }
            Ok(())
        }
        ContactCommand::Block { name } => set_blocked(name, true, session, output).await,
        ContactCommand::Unblock { name } => set_blocked(name, false, session, output).await,
        ContactCommand::Blocked => {
            let names = session
                .ask(Api::list_blocked, ListBlockedRequest {})
                .await?
                .names;
            output.lines(names.is_empty().then_some("Nobody is blocked."))?;
            names
                .iter()
                .try_for_each(|name| output.result(&json!({ "name": name }), [show::name(name)]))
        }
    }
}

async fn keys(name: String, session: &mut Session) -> Result<Vec<Contact>, Failure> {
    let request = ListContactsRequest { name: name.clone() };
    let contacts = session.ask(Api::list_contacts, request).await?.contacts;
    if contacts.is_empty() {
        let problem = format!(
            "this device has seen no key for {}",
            show::name(&canonical(name))
        );
        return Err(Failure::new(problem).hint("it learns a key when you first share a group"));
    }
    Ok(contacts)
}

async fn set_blocked(
    name: String,
    blocked: bool,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let name = canonical(name);
    let request = SetBlockedRequest {
        name: name.clone(),
        blocked,
    };
    session.ask(Api::set_blocked, request).await?;
    let shown = show::name(&name);
    let line = if blocked {
        let request = ListContactsRequest { name: name.clone() };
        if session
            .ask(Api::list_contacts, request)
            .await?
            .contacts
            .is_empty()
        {
            tell(
                "note",
                &format!("this device has never met {shown}, so check the spelling"),
            );
        }
        session
            .flush("this device leaves their conversations later")
            .await?;
        format!("Blocked {shown}. You still see what they write in groups that you have accepted.")
    } else {
        format!("{shown} is not blocked.")
    };
    output.result(&json!({ "name": name, "blocked": blocked }), [line])
}

/// Gives a name its canonical spelling. An invalid name is left as typed, for the daemon to refuse.
pub(super) fn canonical(typed: String) -> String {
    typed.parse::<Name>().map_or(typed, |name| name.to_string())
}

/// The key that has the typed safety number or, without one, the only key that could be meant.
pub(crate) fn choose(mut contacts: Vec<Contact>, typed: &str) -> Result<Contact, Failure> {
    if !typed.is_empty() {
        let groups = digit_groups(typed);
        // A safety number's blocks have five digits. A run of one or two is probably the numbering
        // of a pasted list.
        let blocks = groups.iter().filter(|it| it.len() > 2).cloned();
        let readings = [groups.concat(), blocks.collect()];
        let fits = |it: &Contact| readings.contains(&digit_groups(&it.safety_number).concat());
        return contacts.into_iter().find(fits).ok_or_else(|| {
            Failure::new("no key of this name has that safety number")
                .hint("check all 80 digits; if they really differ, somebody may be in between")
        });
    }
    // Keys are listed oldest first. Skip those before the trusted one, so that repeating the
    // command cannot go back to a key that it has replaced.
    contacts.drain(..contacts.iter().position(|it| it.trusted).unwrap_or(0));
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
    output.result(&show::contact::json(contact), show::contact::lines(contact))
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
        let replaced = [("11 11", false), ("22 22", true)];
        assert_eq!(chosen(&replaced, "").as_deref(), Some("22 22"));
        assert_eq!(chosen(&keys, "3-333\n").as_deref(), Some("33 33"));
        for typed in ["1. 3333", "“３３,\u{200b}33.”"] {
            assert_eq!(chosen(&keys, typed).as_deref(), Some("33 33"));
        }
        for typed in ["", "33", "4444", "yes"] {
            assert_eq!(chosen(&keys, typed), None, "{typed:?}");
        }
    }
}
