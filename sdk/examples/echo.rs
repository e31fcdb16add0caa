//! Registers a bot that repeats what it hears, in every group that it is added to:
//! `cargo run -p sheaf-sdk --example echo -- HOME NAME INVITE`
use sheaf_sdk::{Client, Draft, EventKind};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [home, name, invite] = args.as_slice() else {
        return Err("usage: echo HOME NAME INVITE".into());
    };
    let client = Client::register(home, name, invite).await?;
    // The home remembers how far this reader has come.
    let mut events = client.reader("echo").await?;
    println!("{} is listening", client.profile().name);
    loop {
        if let EventKind::Message(it) = events.next().await?.kind
            && !(it.own || it.text.is_empty() || it.reply_to.is_some())
        {
            // After a crash the last event comes again, and the key keeps it to one answer.
            let answer = Draft::text(it.text).reply_to(it.id);
            let answer = answer.idempotency_key(it.id.to_string());
            if let Err(error) = client.send(it.group, answer).await {
                eprintln!("cannot answer: {error}");
            }
        }
    }
}
