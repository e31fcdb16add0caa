//! Registers a bot that repeats what it hears, in every group that it is added to:
//! `cargo run -p sheaf-sdk --example echo -- HOME NAME INVITE`
use sheaf_sdk::{Client, EventKind};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [home, name, invite] = args.as_slice() else {
        return Err("usage: echo HOME NAME INVITE".into());
    };
    let client = Client::register(home, name, invite).await?;
    let mut events = client.events(client.opened_at());
    println!("{} is listening", client.profile().name);
    loop {
        let event = events.next().await?;
        if let EventKind::Message(message) = event.kind
            && !message.own
            && let Err(error) = client.send(event.group, &message.text).await
        {
            eprintln!("cannot answer: {error}");
        }
    }
}
