//! The calls as a Rust program makes them.

use anyhow::{Context, Result, bail};
use sheaf_sdk::{Client, GroupId, MessageId, Update};

use super::terms::{FILE_BYTES, LABEL, PAGE};

/// Gives the result, or `None` if the SDK has no such call.
pub(super) async fn call(client: &Client, call: &str, words: &[&str]) -> Result<Option<String>> {
    let (group, message) = (
        || words[0].parse::<GroupId>(),
        || words[1].parse::<MessageId>(),
    );
    Ok(Some(match call {
        "resolve-group" => return Ok(None),
        "get-status" => client.last_event().to_string(),
        "list-messages" => {
            let page = client.messages(group()?, None, PAGE).await?;
            page.messages.len().to_string()
        }
        "send-message" => client.send(group()?, words[1]).await?.id.to_string(),
        "get-message" => client.message(group()?, message()?).await?.text,
        "send-attachment" => {
            let content = vec![0; FILE_BYTES];
            let sent = client.send_attachment(group()?, "", LABEL, "", &*content);
            sent.await?.id.to_string()
        }
        "read-attachment" => {
            let mut file = client.open_attachment(group()?, message()?).await?;
            let bytes = tokio::io::copy(&mut file, &mut tokio::io::sink()).await?;
            bytes.to_string()
        }
        "create-group" => {
            let created = client.create_group(words[0], &words[1..]).await?;
            created.id.to_string()
        }
        "list-contacts" => {
            let contact = client.contacts(words[0]).await?.pop();
            contact.context("there is no contact")?.account.to_string()
        }
        _ => {
            without_result(client, call, words).await?;
            String::new()
        }
    }))
}

async fn without_result(client: &Client, call: &str, words: &[&str]) -> Result<()> {
    let (group, message) = (
        || words[0].parse::<GroupId>(),
        || words[1].parse::<MessageId>(),
    );
    match call {
        "sync" => client.sync().await?,
        "list-groups" => drop(client.groups().await?),
        "get-group" => drop(client.group(group()?).await?),
        "edit-message" => client.edit(group()?, message()?, words[2]).await?.done()?,
        "react" => client.react(group()?, message()?, words[2]).await?.done()?,
        "mark-read" => client.mark_read(group()?, None).await?,
        "set-typing" => client.typing(group()?, true).await?,
        "delete-message" => client.delete(group()?, message()?).await?.done()?,
        "update-group" => {
            let update = Update::default().description(words[1]);
            client.update_group(group()?, update).await?.done()?;
        }
        "add-members" => drop(client.add(group()?, &words[1..]).await?.done()?),
        "set-admin" => client.promote(group()?, &words[1..]).await?.done()?,
        "remove-members" => client.remove(group()?, &words[1..]).await?.done()?,
        "set-policy" => {
            let outcome = client.set_anyone_may_add(group()?, words[1].parse()?);
            outcome.await?.done()?;
        }
        "rotate-keys" => client.rotate(group()?).await?.done()?,
        "export-secret" => drop(client.export_secret(group()?, LABEL).await?),
        "leave-group" => client.leave(group()?).await?.done()?,
        "open-direct" => client.direct(words[0]).await?.started.done()?,
        "accept-group" => client.accept(group()?).await?,
        "decline-group" => client.decline(group()?).await?,
        "read-events" => {
            let mut reader = client.reader_after(LABEL, words[0].parse()?).await?;
            while reader.next_stored().await?.is_some() {}
        }
        "advance-reader" => client.advance_reader(LABEL, words[0].parse()?).await?,
        "list-readers" => drop(client.readers().await?),
        "forget-reader" => client.forget_reader(LABEL).await?,
        "distrust-contact" => client.distrust(words[0], words[1].parse()?).await?,
        "trust-contact" => client.trust(words[0], words[1].parse()?).await?,
        "set-blocked" if words[1].parse()? => client.block(words[0]).await?,
        "set-blocked" => client.unblock(words[0]).await?,
        "list-blocked" => drop(client.blocked().await?),
        "list-devices" => drop(client.devices().await?),
        "set-push-token" => client.set_push_token(None).await?,
        "get-recovery-phrase" => drop(client.recovery_phrase().await?),
        _ => bail!("there is no such call"),
    }
    Ok(())
}
