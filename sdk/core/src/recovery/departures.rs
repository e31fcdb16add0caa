//! Who has been removed from a conversation, and who has lost the role of admin there.
//!
//! A successor's founder may not know of every removal, and a relay can fake a rollback to undo one.
//! So each device remembers the removals that it has seen.

use sheaf_proto::{Certificate, Leaf, PublicState, Verified};

use crate::{
    AccountId, Error, GroupId,
    store::{Key, Table, Vault},
};

/// Whether the device or the account with this id has been removed.
pub(crate) fn has_departed(
    vault: &Vault,
    conversation: GroupId,
    id: &[u8; 32],
) -> Result<bool, Error> {
    vault.contains(&Table::Departed.key(&[conversation.as_bytes(), id]))
}

pub(crate) fn set_departed(
    vault: &mut Vault,
    conversation: GroupId,
    id: &[u8; 32],
    departed: bool,
) {
    vault.set(
        Table::Departed.key(&[conversation.as_bytes(), id]),
        departed,
    );
}

pub(crate) fn was_removed(
    vault: &Vault,
    conversation: GroupId,
    member: &Certificate,
) -> Result<bool, Error> {
    Ok(
        has_departed(vault, conversation, member.account().as_bytes())?
            || has_departed(vault, conversation, member.device().as_bytes())?,
    )
}

/// The accounts that did not go of their own accord, and that no invite link is to let back in.
pub(crate) fn expelled(vault: &Vault, conversation: GroupId) -> Result<Vec<AccountId>, Error> {
    let rows = vault.scan(&Table::Expelled.key(&[conversation.as_bytes()]))?;
    let parse = |key: &[u8]| AccountId::from_slice(key).map_err(|_| Error::damaged("an id"));
    rows.iter().map(|it| parse(&it.0)).collect()
}

pub(crate) fn set_expelled(
    vault: &mut Vault,
    conversation: GroupId,
    account: AccountId,
    expelled: bool,
) {
    vault.set(
        Table::Expelled.key(&[conversation.as_bytes(), account.as_bytes()]),
        expelled,
    );
}

pub(crate) fn is_deposed(
    vault: &Vault,
    conversation: GroupId,
    account: AccountId,
) -> Result<bool, Error> {
    vault.contains(&deposed_key(conversation, account))
}

pub(crate) fn depose(vault: &mut Vault, conversation: GroupId, account: AccountId) {
    vault.set(deposed_key(conversation, account), true);
}

/// Notes whom a commit removes, demotes, readmits and promotes. A `suspect` committer is one that a
/// rollback has brought back. It readmits nobody, and an account that it adds counts as removed too.
pub(crate) fn note_commit(
    vault: &mut Vault,
    id: GroupId,
    before: &PublicState,
    commit: &Verified,
    suspect: bool,
) {
    let (changes, carried_over) = (commit.changes(), commit.core().carried_over);
    for account in changes.expelled.union(&changes.left) {
        set_departed(vault, id, account.as_bytes(), true);
    }
    for account in &changes.expelled {
        set_expelled(vault, id, *account, true);
    }
    for leaf in changes.gone_for_good() {
        set_departed(vault, id, leaf.certificate().device().as_bytes(), true);
    }
    for added in changes
        .added
        .iter()
        .map(Leaf::certificate)
        .filter(|_| suspect || !carried_over)
    {
        // Anybody adds a member's further device, which readmits nobody.
        if !before.is_member(added.account()) {
            set_departed(vault, id, added.account().as_bytes(), suspect);
            set_expelled(vault, id, added.account(), suspect);
        }
        if !suspect {
            set_departed(vault, id, added.device().as_bytes(), false);
        }
    }

    let removed = changes.removed.iter().map(|it| it.certificate().account());
    let removed = removed.chain(changes.dropped.iter().map(|it| it.0));
    for account in removed.chain(changes.demoted.iter().copied()) {
        if before.is_admin(account) && !commit.state().is_admin(account) {
            depose(vault, id, account);
        }
    }
    for &account in changes
        .promoted
        .iter()
        .filter(|_| !carried_over && !suspect)
    {
        vault.delete(deposed_key(id, account));
    }
}

/// For a welcome that copies no roster. Its members may have come back while this device was out.
pub(crate) fn readmit_all(
    vault: &mut Vault,
    conversation: GroupId,
    welcome: &PublicState,
) -> Result<(), Error> {
    for member in welcome.tree().leaves().map(Leaf::certificate) {
        if was_removed(vault, conversation, member)? {
            set_departed(vault, conversation, member.account().as_bytes(), false);
            set_departed(vault, conversation, member.device().as_bytes(), false);
        }
    }
    Ok(())
}

/// If a welcome's roster has a member that was removed, that member may have added any account that
/// this device did not know in the conversation. Those then count as removed too.
pub(crate) fn suspect_newcomers(
    vault: &mut Vault,
    conversation: GroupId,
    own: AccountId,
    known: &PublicState,
    welcome: &PublicState,
) -> Result<(), Error> {
    let others = || {
        welcome
            .tree()
            .leaves()
            .map(|it| it.certificate().account())
            .filter(|it| *it != own)
    };
    let mut any = false;
    for account in others() {
        any = any || has_departed(vault, conversation, account.as_bytes())?;
    }
    for account in others().filter(|it| any && !known.is_member(*it)) {
        set_departed(vault, conversation, account.as_bytes(), true);
    }
    Ok(())
}

fn deposed_key(conversation: GroupId, account: AccountId) -> Key {
    Table::Deposed.key(&[conversation.as_bytes(), account.as_bytes()])
}
