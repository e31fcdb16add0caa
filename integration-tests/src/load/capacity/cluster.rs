//! What one busy group takes through three relays on PostgreSQL, against what it takes through one.

use std::{io, net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use sheaf_load::nats::Nats;
use sheaf_relay::{Config, Server, TestPostgres};

use super::flood::{Flood, PIPELINED, Sent, Until};
use crate::load::{
    child::Child,
    relay::{self, Relay},
    report::Figure,
    run::Run,
};

const TARGET: f64 = 0.8;
/// The two realms take turns, so that a change in the machine's speed meets both.
const ROUNDS: u32 = 2;

/// What a relay's process is told: the URLs of PostgreSQL and NATS, its address and its realm's.
type Settings = (String, String, SocketAddr, Vec<String>);

pub(crate) async fn cluster(run: &Run<'_>, senders: usize) -> Result<Vec<Vec<Figure>>> {
    run.progress.step("starting PostgreSQL and NATS", 1);
    let mut nats = Nats::new().context("this needs nats-server")?;
    let mut postgres = TestPostgres::new(run.folder).context("this needs PostgreSQL")?;
    nats.start();
    postgres.start();

    let (mut relays, mut floods) = (Vec::new(), Vec::new());
    for count in [1, 3] {
        let database = postgres.database(&format!("relays{count}"));
        let address = |_| SocketAddr::from(([127, 0, 0, 1], TestPostgres::free_port()));
        let addresses = Vec::from_iter((0..count).map(address));
        let (all, mut invite) = (addresses.iter().map(SocketAddr::to_string), String::new());
        for &address in &addresses {
            let settings: Settings = (database.clone(), nats.url(), address, all.clone().collect());
            let input = serde_json::to_string(&settings)? + "\n";
            let suite = format!("--suite={}", run.args.suite);
            let arguments = [suite.as_ref(), "--serve-cluster".as_ref()];
            let child;
            (child, invite) = Child::of_this_program(&arguments, &input).await?;
            relays.push(child);
        }
        let run = &Run {
            relay: &Relay::elsewhere(invite),
            ..*run
        };
        floods.push(Flood::found(run, 1, senders, run.args.text_bytes).await?);
    }

    let until = Until::Elapsed(Duration::from_secs(run.args.seconds as u64) / 2 / ROUNDS);
    let mut rows = Vec::new();
    for per_call in [PIPELINED, 1] {
        let mut sent = [Sent::default(), Sent::default()];
        for _ in 0..ROUNDS {
            for (flood, sent) in floods.iter_mut().zip(&mut sent) {
                sent.add(flood.send(run, per_call, until).await?);
            }
        }
        let [one, three] = sent;
        let mut figures = vec![
            Figure::count("per call", per_call as f64),
            Figure::count("one per second", one.rate()),
            Figure::count("three per second", three.rate()),
            Figure::ratio("share of one", three.rate() / one.rate()).at_least(TARGET),
        ];
        figures.extend(three.latency());
        rows.push(figures);
    }
    for flood in floods {
        flood.check(run).await?;
    }
    for relay in relays {
        relay.stop().await?;
    }
    Ok(rows)
}

/// Runs in the child process. It reads its settings, and then serves as any relay of a run does.
pub(crate) async fn serve(suite: &str) -> Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let (postgres, nats, address, all): Settings = serde_json::from_str(&line)?;
    let mut config = Config::of_test_cluster(&postgres, &nats);
    (config.listen, config.advertise, config.suite) = (address, all, Some(suite.into()));
    let server = Server::start(config).await?;
    let invite = server.invite(u32::MAX)?;
    relay::serve_until_closed(server, &invite).await
}
