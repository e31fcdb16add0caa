//! The admin API's calls about accounts.

use sheaf_proto::{AccountId, Reason, admin::*};

use super::{Admin, end_page, page_size};
use crate::{
    core::failure::{Outcome, invalid, refuse},
    storage,
    storage::AccountStatus,
};

pub(super) async fn list_accounts(
    Admin { core, .. }: &Admin,
    request: ListAccountsRequest,
) -> Outcome<ListAccountsResponse> {
    if request.page_token.len() > sheaf_proto::limits::NAME_BYTES
        || request.page_token.contains(char::is_control)
    {
        return Err(invalid("the page token is not from ListAccounts"));
    }
    let size = page_size(request.page_size);
    let (mut accounts, found) = (
        Vec::new(),
        core.storage.accounts_after(request.page_token, size + 1),
    );
    for record in found.await? {
        accounts.push(describe(core.id_of(&record)?, record));
    }
    let next_page_token = end_page(&mut accounts, size, |it| it.name.clone());
    Ok(ListAccountsResponse {
        accounts,
        next_page_token,
    })
}

pub(super) async fn get_account(
    Admin { core, .. }: &Admin,
    request: GetAccountRequest,
) -> Outcome<GetAccountResponse> {
    let record = core.account_named(&request.name).await?;
    let id = core.id_of(&record)?;
    let ids = core.device_ids(&record.devices)?;
    let records = core.storage.devices(ids.clone()).await?;
    let devices = ids.iter().zip(records).filter_map(|(id, record)| {
        record.map(|it| Device {
            id: id.to_string(),
            registered: it.registered,
            has_push_token: it.push_token.is_some(),
        })
    });
    let devices = devices.collect();
    let (groups, mut groups_as_only_admin) = (core.groups_of_account(&record).await?, 0);
    for &group in &groups {
        if let Some(state) = core.present_state(group).await? {
            let members = state.tree().leaves().map(|it| it.certificate().account());
            let others = Vec::from_iter(members.filter(|&it| it != id));
            let alone = !others.is_empty() && !others.iter().any(|&it| state.is_admin(it));
            groups_as_only_admin += u32::from(alone);
        }
    }
    Ok(GetAccountResponse {
        account: Some(describe(id, record)),
        devices,
        groups: groups.len() as u32,
        groups_as_only_admin,
    })
}

pub(super) async fn suspend_account(
    admin: &Admin,
    request: SuspendAccountRequest,
) -> Outcome<SuspendAccountResponse> {
    let account = Some(set_status(admin, &request.name, AccountStatus::Suspended).await?);
    Ok(SuspendAccountResponse { account })
}

pub(super) async fn resume_account(
    admin: &Admin,
    request: ResumeAccountRequest,
) -> Outcome<ResumeAccountResponse> {
    let account = Some(set_status(admin, &request.name, AccountStatus::Active).await?);
    Ok(ResumeAccountResponse { account })
}

pub(super) async fn delete_account(
    Admin { core, .. }: &Admin,
    request: DeleteAccountRequest,
) -> Outcome<DeleteAccountResponse> {
    let id = core.id_of(&core.account_named(&request.name).await?)?;
    if request
        .id
        .is_some_and(|it| !it.eq_ignore_ascii_case(&id.to_string()))
    {
        return Err(refuse(
            Reason::UnknownAccount,
            "the account with this name has another id",
        ));
    }
    // Logged first, since it may take effect although the call fails or is dropped.
    tracing::info!(account = %id, "the operator deletes an account");
    core.delete_account(id, request.free_name).await?;
    Ok(DeleteAccountResponse {})
}

async fn set_status(
    Admin { core, .. }: &Admin,
    name: &str,
    status: AccountStatus,
) -> Outcome<Account> {
    let id = core.id_of(&core.account_named(name).await?)?;
    tracing::info!(account = %id, ?status, "the operator sets an account's status");
    let record = core.set_status(id, status).await?;
    Ok(describe(id, record))
}

fn describe(id: AccountId, record: storage::Account) -> Account {
    Account {
        id: id.to_string(),
        suspended: record.status() == AccountStatus::Suspended,
        created: record.created,
        invite: hex::encode(&record.invite),
        device_count: record.devices.len() as u32,
        name: record.name,
    }
}
