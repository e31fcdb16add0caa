//! One of each call, in an order that leaves the home's main group as it was.

use anyhow::{Result, ensure};

use super::{
    driver::Driver,
    homes::{Home, TITLE},
    terms::{FILE_BYTES, PAGE},
    times::Times,
};

pub(super) async fn play(driver: &mut Driver, home: &Home, times: &mut Times) -> Result<()> {
    let mut call = async |call: &'static str, arguments: &[&str]| {
        let answer = driver.call(call, arguments).await?;
        anyhow::Ok(answer.map(|(time, result)| {
            times.add(call, time);
            result
        }))
    };
    let (group, guest) = (&*home.group.to_string(), &*home.guest);
    let inviter = &*home.inviter.profile().name;

    call("sync", &[]).await?;
    call("list-groups", &[]).await?;
    expect(call("resolve-group", &[TITLE]).await?, group)?;
    call("get-group", &[group]).await?;
    expect(call("list-messages", &[group]).await?, PAGE)?;

    let message = &call("send-message", &[group, "hello"]).await?;
    let message = message.as_deref().unwrap_or_default();
    call("edit-message", &[group, message, "edited"]).await?;
    expect(call("get-message", &[group, message]).await?, "edited")?;
    call("react", &[group, message, "+1"]).await?;
    call("mark-read", &[group]).await?;
    call("set-typing", &[group]).await?;
    call("delete-message", &[group, message]).await?;
    let file = call("send-attachment", &[group]).await?.unwrap_or_default();
    expect(call("read-attachment", &[group, &file]).await?, FILE_BYTES)?;

    call("update-group", &[group, message]).await?;
    call("add-members", &[group, guest]).await?;
    call("set-admin", &[group, guest]).await?;
    call("remove-members", &[group, guest]).await?;
    for anyone in ["true", "false"] {
        call("set-policy", &[group, anyone]).await?;
    }
    call("rotate-keys", &[group]).await?;
    call("export-secret", &[group]).await?;

    let created = call("create-group", &["passing", guest]).await?;
    call("leave-group", &[&created.unwrap_or_default()]).await?;
    call("open-direct", &[guest]).await?;
    for answer in ["accept-group", "decline-group"] {
        let invited = home.inviter.create_group("request", &[&home.name]).await?;
        invited.skipped.done()?;
        call("sync", &[]).await?;
        call(answer, &[&invited.id.to_string()]).await?;
    }

    let last = call("get-status", &[]).await?.unwrap_or_default();
    let recent = last.parse::<u64>()?.saturating_sub(PAGE as u64).to_string();
    call("read-events", &[&recent]).await?;
    call("advance-reader", &[&last]).await?;
    call("list-readers", &[]).await?;
    call("forget-reader", &[]).await?;

    let account = call("list-contacts", &[inviter]).await?.unwrap_or_default();
    call("distrust-contact", &[inviter, &account]).await?;
    call("trust-contact", &[inviter, &account]).await?;
    for blocked in ["true", "false"] {
        call("set-blocked", &["nobody", blocked]).await?;
    }
    call("list-blocked", &[]).await?;
    call("list-devices", &[]).await?;
    call("set-push-token", &[]).await?;
    call("get-recovery-phrase", &[]).await.map(drop)
}

fn expect(result: Option<String>, expected: impl ToString) -> Result<()> {
    let expected = expected.to_string();
    ensure!(
        result.as_ref().is_none_or(|it| *it == expected),
        "check failed: a call gave {result:?}, and not {expected:?}"
    );
    Ok(())
}
