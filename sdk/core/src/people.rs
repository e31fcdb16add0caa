//! Display names and avatars, and how a display name is kept from passing for another account.
//!
//! One that could is shown with its account's name, as in `Alice (@mallory)`. No display name has an
//! `@`, so nobody can fake that ending.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

use sheaf_proto::{Name, fold, text, wire};

use crate::{
    AccountId, Error, check_limit,
    conversations::Conversations,
    images,
    records::{people::Person, wire::Wire},
    store::{Table, Vault},
};

/// Bytes of a display name, and of a device's name.
const LINE_BYTES: usize = 128;

#[derive(Default)]
pub(crate) struct People {
    by_account: BTreeMap<AccountId, Person>,
    /// The accounts whose display name could pass for another's. It is worked out when it is needed.
    ambiguous: OnceLock<BTreeSet<AccountId>>,
}

impl People {
    pub(crate) fn load(vault: &Vault) -> Result<Self, Error> {
        let mut this = Self::default();
        for (key, record) in vault.scan(&Table::People.key(&[]))? {
            let account = AccountId::from_slice(&key).map_err(|_| Error::damaged("an id"))?;
            this.by_account.insert(account, record.parse()?);
        }
        Ok(this)
    }

    pub(crate) fn card(&self, account: AccountId) -> Option<&wire::Card> {
        self.by_account.get(&account).map(|it| &it.card.0)
    }

    pub(crate) fn avatars(&self) -> impl Iterator<Item = &wire::Attachment> {
        let cards = self.by_account.values();
        cards.filter_map(|it| it.card.0.avatar.as_ref())
    }

    pub(crate) fn avatar(&self, account: AccountId) -> Option<String> {
        self.card(account)?.avatar.as_ref().map(images::id)
    }

    /// Keeps a card in place of the account's last.
    pub(crate) fn set(
        &mut self,
        vault: &mut Vault,
        (account, name): (AccountId, &str),
        card: wire::Card,
    ) {
        let (name, card) = (name.to_owned(), Wire(card));
        let person = Person { name, card };
        vault.save(Table::People.key(&[account.as_bytes()]), &person);
        self.by_account.insert(account, person);
        self.note_new_names();
    }

    /// The device has met accounts that some display name may pass for.
    pub(crate) fn note_new_names(&mut self) {
        self.ambiguous.take();
    }

    /// What to call an account.
    pub(crate) fn label(&self, known: &Conversations, account: AccountId, name: &str) -> String {
        let card = self.card(account).filter(|it| !it.display_name.is_empty());
        let Some(wire::Card { display_name, .. }) = card else {
            return name.to_owned();
        };
        let ambiguous = self.ambiguous.get_or_init(|| self.find_ambiguous(known));
        match ambiguous.contains(&account) {
            true => format!("{display_name} (@{name})"),
            false => display_name.clone(),
        }
    }

    fn find_ambiguous(&self, known: &Conversations) -> BTreeSet<AccountId> {
        let members = known.memberships().flat_map(|it| it.public().names());
        let names = BTreeMap::from_iter(members).into_iter();
        let people = self.by_account.iter();
        let chosen = people.map(|(account, it)| (*account, it.card.0.display_name.as_str()));
        let mut holders = BTreeMap::<String, BTreeSet<AccountId>>::new();
        for (account, text) in names.chain(chosen) {
            for outline in outlines(text) {
                holders.entry(outline).or_default().insert(account);
            }
        }
        let is_ambiguous = |(_, it): &(&AccountId, &Person)| {
            let chosen = &it.card.0.display_name;
            !is_plain(chosen, &it.name) || outlines(chosen).iter().any(|it| holders[it].len() > 1)
        };
        BTreeSet::from_iter(self.by_account.iter().filter(is_ambiguous).map(|it| *it.0))
    }
}

/// A typed name as one line with single spaces, and without marks that would reorder the text around it.
pub(crate) fn line(typed: &str, what: &str) -> Result<String, Error> {
    check_limit(typed.len(), 16 * LINE_BYTES, &format!("bytes of {what}"))?;
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}');
    let typed = typed.replace(reorders, "");
    let words = typed.split_whitespace();
    let line = Vec::from_iter(words.filter(|it| !it.chars().all(text::is_invisible))).join(" ");
    if line.contains(char::is_control) {
        return Err(Error::Invalid(format!(
            "a {what} cannot hold a control character"
        )));
    }
    check_limit(line.len(), LINE_BYTES, &format!("bytes of {what}")).map(|()| line)
}

pub(crate) fn display_name(typed: &str) -> Result<String, Error> {
    let line = line(typed, "display name")?;
    if fold(&line).contains('@') {
        return Err(Error::Invalid(
            "a display name cannot hold \"@\", which marks an account's name".into(),
        ));
    }
    Ok(line)
}

/// What every reader demands of a card.
pub(crate) fn is_well_formed(card: &wire::Card) -> bool {
    display_name(&card.display_name).is_ok_and(|it| it == card.display_name)
        && card.avatar.as_ref().is_none_or(images::is_well_formed)
}

/// Whether [`outlines`] tell what a display name looks like, and no unknown account could have it as
/// its name. Any single word could be one, unless it is the account's own.
fn is_plain(chosen: &str, name: &str) -> bool {
    let words = Vec::from_iter(chosen.split(' '));
    let is_word = |it: &&str| it.replace(['\'', '’', ','], "").parse::<Name>().is_ok();
    match words[..] {
        // A capital I looks like a small l.
        [only] => fold(only) == name && !only.chars().skip(1).any(|it| it == 'I'),
        _ => words.iter().all(is_word) && is_word(&words.concat().as_str()),
    }
}

/// One of these is the same for names that a reader could take for each other.
fn outlines(name: &str) -> [String; 2] {
    [Name::skeleton(name), Name::cased_skeleton(name)]
        .map(|it| it.replace(['.', '_', '-', '\''], "").replace('i', "l"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_looks_alike_is_either_not_plain_or_has_the_same_outline() {
        for fake in [
            "alice smith",
            "AIice Smith",
            "Alice  Srnith.",
            "Ａlice Smith",
            "\u{410}lice Smith",
            "Alice Smi\u{a4d4}h",
            "Alice Sm|th",
            "Alice Smith \u{2800}",
            "Ali\u{200a}ce Smith",
            "\u{202e}Alice Smith\u{200b}",
            "Alice",
        ] {
            let fake = display_name(fake).unwrap();
            let clashes = ["Alice Smith", "alice.smith"]
                .map(|it| outlines(it).iter().any(|it| outlines(&fake).contains(it)));
            assert!(
                !is_plain(&fake, "mallory") || clashes == [true; 2],
                "{fake}"
            );
        }
        for (chosen, name) in [
            ("Zoë O’Brien, Jr.", "zoe"),
            ("Alice", "alice"),
            ("山田 太郎", "t"),
        ] {
            assert!(is_plain(chosen, name), "{chosen}");
        }
        assert!(!is_plain("AIice", "aiice"));
        assert!(!is_plain("\u{41c}\u{430}\u{445} Miller", "mallory"));
        assert_eq!(
            outlines("\u{41c}\u{410}\u{425} \u{412}\u{415}\u{410}")[1],
            outlines("Max Bea")[1]
        );
        for refused in ["Bob (@bob)", "Bob (＠bob)", "a\x1b[2J", &"é".repeat(65)] {
            assert!(display_name(refused).is_err(), "{refused}");
        }
    }
}
