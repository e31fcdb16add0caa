//! How far each account has said that it has read a conversation.

use crate::{
    AccountId, Error, GroupId,
    records::history::Receipt,
    store::{Table, Vault},
};

/// The position of an account's last read receipt, or 0.
pub(crate) fn position(vault: &Vault, group: GroupId, account: AccountId) -> Result<u64, Error> {
    let key = Table::Receipts.key(&[group.as_bytes(), account.as_bytes()]);
    vault.load_or_default(&key).map(|it: Receipt| it.position)
}

pub(crate) fn set(vault: &mut Vault, group: GroupId, account: AccountId, receipt: &Receipt) {
    vault.save(
        Table::Receipts.key(&[group.as_bytes(), account.as_bytes()]),
        receipt,
    );
}

/// The receipts of all accounts but `own`, by name.
pub(super) fn of_others(
    vault: &Vault,
    group: GroupId,
    own: AccountId,
) -> Result<Vec<Receipt>, Error> {
    let rows = vault.scan(&Table::Receipts.key(&[group.as_bytes()]))?;
    let others = rows.iter().filter(|(account, _)| account != own.as_bytes());
    let mut receipts: Vec<Receipt> = others.map(|it| it.1.parse()).collect::<Result<_, _>>()?;
    receipts.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(receipts)
}
