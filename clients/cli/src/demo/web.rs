//! `sheaf demo --web`: a relay, and a daemon for each person to chat as, in one process.

use std::{net::Ipv4Addr, path::Path};

use futures_util::future::OptionFuture;
use serde_json::json;
use sheaf_daemon::{Config, Daemon, Tcp, Web, WebPeer, random_token};
use sheaf_relay::WebConfig;

use super::{
    bot,
    cast::Member,
    relay::{Relay, allow_sockets},
    running::Running,
    setup::{self, Cast, Invite},
    visitors::{Host, announce_no_page, has_page, page_folder},
};
use crate::{
    args::{DemoArgs, NamedHome},
    commands,
    failure::Failure,
    output::Output,
    show::count,
    terminal::{BOLD, DIM, Line, PLAIN},
};

/// The people who get a web chat. The last one starts outside the group.
const PEOPLE: [&str; 4] = ["alice", "bob", "carol", "dave"];
const BOT: &str = "echo";
/// The group without silent members: three people and the bot.
const SMALLEST: usize = 4;

pub(super) async fn run(
    args: &DemoArgs,
    running: &mut Running,
    output: &Output,
) -> Result<(), Failure> {
    let size = args.members.map_or(SMALLEST, usize::from);
    if size < SMALLEST {
        let problem = format!("with --web, --members must be at least {SMALLEST}");
        return Err(Failure::new(problem));
    }
    allow_sockets(size)?;
    let page = page_folder(args.web_files.as_deref());
    let (takes_visitors, mut web) = (has_page(&page), WebConfig::default());
    if takes_visitors {
        let port = args.port.and_then(|it| it.checked_add(PEOPLE.len() as u16));
        web.listen = Some((Ipv4Addr::LOCALHOST, port.unwrap_or(0)).into());
        web.files = Some(page.clone());
    }
    let (relay, endpoint) = Relay::start(size as u32 + 1, &args.suite, web).await?;
    let homes = tempfile::Builder::new().prefix("sheaf-demo").tempdir();
    let homes = homes.map_err(|it| Failure::new(format_args!("cannot make the homes: {it}")))?;
    let named_home = |name: &str| NamedHome {
        name: name.into(),
        home: homes.path().join(name),
    };
    let (people, bot) = (PEOPLE.map(named_home), named_home(BOT));
    (running.relay, running.homes) = (Some(relay), Some(homes));

    let (token, mut peers) = (random_token(), Vec::new());
    for (person, offset) in people.iter().zip(0..) {
        let address = (Ipv4Addr::LOCALHOST, args.port.map_or(0, |it| it + offset));
        let mut config = Config::new(&person.home);
        let tcp = Tcp::new(address.into(), token.expose(), false)?;
        config.web = Some(Web::new(tcp, None));
        let daemon = Daemon::start(config).await?;
        if let Some(url) = daemon.web_url() {
            let peer = format!("{}={url}", person.name).parse::<WebPeer>();
            peers.push(peer.map_err(Failure::new)?);
        }
        running.daemons.push(daemon);
    }
    for daemon in &running.daemons {
        daemon.set_web_peers(peers.clone());
    }
    let daemon = Daemon::start(Config::new(&bot.home)).await?;
    running.daemons.push(daemon);

    let silent = Member::register_all(SMALLEST..size, &endpoint.invite).await?;
    let (members, guests) = people.split_at(PEOPLE.len() - 1);
    let cast = Cast {
        members,
        guests,
        bot: Some(&bot),
        extras: silent.iter().map(|it| it.name().into()).collect(),
    };
    setup::run(&cast, Invite::Given(&endpoint.invite)).await?;

    let about = format!(": a relay and a group of {}", count(size as u64, "member"));
    output.lines([Line::styled(BOLD, "Sheaf").then(PLAIN, about)])?;
    announce(&people[0].home, output).await?;
    let again = format!(
        "It works once. For another: sheaf web --home {}",
        people[0].home.display()
    );
    output.lines([Line::styled(DIM, again)])?;
    let host = match takes_visitors {
        true => Some(Host::open(&endpoint.folder, &people[0].home, output).await?),
        false => {
            announce_no_page(&page);
            None
        }
    };
    output.lines([Line::styled(DIM, "Ctrl-C stops the demo and erases it.")])?;
    let hosting = OptionFuture::from(host.map(Host::run));
    tokio::select! {
        outcome = bot::run(&bot.home) => outcome,
        Some(never) = hosting => match never {},
    }
}

/// Prints a link that opens the web chat of the daemon in `home`.
pub(super) async fn announce(home: &Path, output: &Output) -> Result<(), Failure> {
    let link = commands::web::link(home).await?;
    output.result(
        &json!({ "url": link }),
        [Line::from("Open ").then(BOLD, &link)],
    )
}
