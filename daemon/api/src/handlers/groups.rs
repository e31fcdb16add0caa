//! Calls that find, start and change groups.

use std::{sync::Arc, time::Duration};

use futures_util::{future::OptionFuture, stream};
use sheaf_proto::{daemon::*, limits};
use sheaf_sdk::{Error as Sdk, Update};

use crate::{
    call::{Replies, replies},
    convert,
    error::Error,
    home::{Home, Lease},
    input,
    resolve::resolve,
    roster,
};

/// Room for the longest title in its longest Unicode form.
const QUERY_BYTES: usize = 4 * limits::TITLE_BYTES;

pub(crate) async fn resolve_group(
    home: Arc<Home>,
    request: ResolveGroupRequest,
) -> Result<ResolveGroupResponse, Error> {
    if request.query.len() > QUERY_BYTES {
        let problem = format!("a group's id or title has at most {QUERY_BYTES} bytes");
        return Err(Sdk::Limit(problem).into());
    }
    // A whole id wins over any title, so the other groups need not be read.
    let client = home.client().await?;
    let by_id = OptionFuture::from(request.query.parse().ok().map(|id| client.group(id))).await;
    let by_id = by_id.and_then(Result::ok).map(|it| convert::group(&it));
    drop(client);
    let is_listed = |it: &Group| it.id == request.query && it.status() == GroupStatus::Active;
    let group = Some(match by_id.filter(is_listed) {
        Some(group) => group,
        None => resolve(&request.query, &all(&home).await?)?,
    });
    Ok(ResolveGroupResponse { group })
}

pub(crate) async fn list_groups(
    home: Arc<Home>,
    _: ListGroupsRequest,
) -> Result<Replies<ListGroupsResponse>, Error> {
    let reply = |group| Ok(ListGroupsResponse { group: Some(group) });
    Ok(replies(stream::iter(
        all(&home).await?.into_iter().map(reply),
    )))
}

pub(crate) async fn get_group(
    home: Arc<Home>,
    request: GetGroupRequest,
) -> Result<Replies<GetGroupResponse>, Error> {
    let client = home.client().await?;
    let info = client.group(input::group(&request.group)?).await?;
    let group = convert::group(&info);
    let pages = roster::pages(group, info.members.into_iter().map(convert::member));
    Ok(replies(stream::iter(pages.map(Ok))))
}

pub(crate) async fn create_group(
    client: Lease,
    request: CreateGroupRequest,
) -> Result<CreateGroupResponse, Error> {
    let created = client
        .create_group_with_key(&request.title, &request.names, &request.idempotency_key)
        .await?;
    let (skipped, queued) = convert::additions(created.skipped);
    Ok(CreateGroupResponse {
        group: created.id.to_string(),
        skipped,
        queued,
    })
}

pub(crate) async fn refound_group(
    client: Lease,
    request: RefoundGroupRequest,
) -> Result<RefoundGroupResponse, Error> {
    let created = client.refound_group(input::group(&request.group)?).await?;
    let (skipped, queued) = convert::additions(created.skipped);
    Ok(RefoundGroupResponse {
        group: created.id.to_string(),
        skipped,
        queued,
    })
}

pub(crate) async fn open_direct(
    client: Lease,
    request: OpenDirectRequest,
) -> Result<OpenDirectResponse, Error> {
    let direct = client.direct(&request.name).await?;
    Ok(OpenDirectResponse {
        group: direct.id.to_string(),
        queued: convert::queued(direct.started),
    })
}

pub(crate) async fn update_group(
    client: Lease,
    request: UpdateGroupRequest,
) -> Result<UpdateGroupResponse, Error> {
    let group = input::group(&request.group)?;
    let mut update = Update::default();
    if let Some(title) = &request.title {
        update = update.title(title);
    }
    if let Some(description) = &request.description {
        update = update.description(description);
    }
    if let Some(seconds) = request.disappear_after {
        update = update.disappear_after(Duration::from_secs(seconds));
    }
    for (key, value) in request.state {
        update = update.state(key, value);
    }
    if let Some(shares) = request.shares_history {
        update = update.shares_history(shares);
    }
    let queued = convert::queued(match request.image.as_ref().map(|it| &it.data[..]) {
        None => client.update_group(group, update).await?,
        Some([]) => client.update_group(group, update.without_image()).await?,
        Some(image) => client.update_group_with_image(group, update, image).await?,
    });
    Ok(UpdateGroupResponse { queued })
}

pub(crate) async fn rotate_keys(
    client: Lease,
    request: RotateKeysRequest,
) -> Result<RotateKeysResponse, Error> {
    let queued = convert::queued(client.rotate(input::group(&request.group)?).await?);
    Ok(RotateKeysResponse { queued })
}

pub(crate) async fn export_secret(
    client: Lease,
    request: ExportSecretRequest,
) -> Result<ExportSecretResponse, Error> {
    let group = input::group(&request.group)?;
    let exported = client.export_secret(group, &request.label).await?;
    Ok(ExportSecretResponse {
        epoch: exported.epoch,
        secret: exported.secret().to_vec(),
    })
}

async fn all(home: &Home) -> Result<Vec<Group>, Sdk> {
    let groups = home.client().await?.groups().await?;
    Ok(groups.iter().map(convert::group).collect())
}
