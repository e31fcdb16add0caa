//! How long the first page of a search takes in a long history, against a page of that history.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use sheaf_sdk::{Client, GroupId};

use super::{
    conversation::{FILLING, repeat},
    home::{Home, Interface},
};
use crate::load::{relay::Relay, report::Figure, run::Run, stats::median};

/// A search may take this many times as long as a page.
const TARGET: f64 = 5.0;
const PAGE: usize = 50;
const CONVERSATIONS: usize = 10;
/// The words that texts are drawn from. The n-th occurs about 1/n times as often as the first.
const VOCABULARY: f64 = 50_000.0;
/// Enough for a new message to fall on each place of a segment.
const ROUNDS: usize = 129;
const OPENINGS: usize = 11;

/// A home's messages, which go to its conversations in turn.
struct Corpus {
    groups: Vec<GroupId>,
    messages: usize,
}

pub(crate) async fn search(run: &Run<'_>) -> Result<Vec<(&'static str, Vec<Figure>)>> {
    let relay = Relay::unthrottled(run.args, &run.folder.join("search-relay")).await?;
    let (home, device) = Home::register(run, &Interface::Sdk, relay.invite()).await?;
    device.close().await?;
    let corpus = Corpus::fill(run, &home, run.args.messages.unwrap_or(100_000)).await?;

    let client = Client::open(&home.folder).await?;
    client.sync().await?;
    let queries = [
        ("a common word", word(1)),
        ("the start of words", word(1)[..1].to_owned()),
        ("two words", format!("{} {}", word(20), word(30))),
        ("a rare word", "Zürich".into()),
        ("a rare word in Chinese", "北京".into()),
        ("only in the oldest message", "xylophone".into()),
        ("nowhere", "quixotic".into()),
    ];
    let mut rows = Vec::new();
    run.progress.step("searching", queries.len());
    for (name, query) in &queries {
        corpus.check(&client, query).await?;
        rows.push((*name, corpus.time(&client, query, false).await?));
        run.progress.advance(1);
    }
    rows.push((
        "nowhere, after a new message",
        corpus.time(&client, "quixotic", true).await?,
    ));
    client.close().await?;
    rows.push((
        "nowhere, with opening the home",
        corpus.time_cold(&home, "quixotic").await?,
    ));
    relay.stop().await?;
    Ok(rows)
}

impl Corpus {
    async fn fill(run: &Run<'_>, home: &Home, messages: usize) -> Result<Self> {
        let (client, mut groups) = (Client::open(&home.folder).await?, Vec::new());
        for _ in 0..CONVERSATIONS {
            groups.push(client.create_group("load", &[""; 0]).await?.id);
        }
        let (corpus, next) = (Self { groups, messages }, Cell::new(0));
        run.progress.step("filling a home", messages);
        let send = async || corpus.send(&client, next.replace(next.get() + 1)).await;
        repeat(run, 0..messages, FILLING, send).await?;
        client.close().await?;
        Ok(corpus)
    }

    async fn send(&self, client: &Client, number: usize) -> Result<()> {
        let sent = client
            .send(self.groups[number % CONVERSATIONS], self.text(number))
            .await?;
        Ok(sent.seq.done().map(drop)?)
    }

    /// 4 to 16 words. The rare ones fill just over a page, and lie evenly in the first conversation.
    fn text(&self, number: usize) -> String {
        let rng = &mut StdRng::seed_from_u64(number as u64);
        let draw = |_| word(VOCABULARY.powf(rng.random()) as usize);
        let mut words = Vec::from_iter((0..4 + number % 13).map(draw));
        let distance = (self.messages / (PAGE + 1) / CONVERSATIONS).max(1) * CONVERSATIONS;
        words.extend(
            number
                .is_multiple_of(distance)
                .then(|| "Zürich 明天在北京开会".into()),
        );
        words.extend((number == 0).then(|| "xylophone".into()));
        words.join(" ")
    }

    /// Checks that a search finds as many messages as looking at every text does.
    async fn check(&self, client: &Client, query: &str) -> Result<()> {
        let fits = |text: &String| {
            let has = |wanted: &str| match wanted.is_ascii() {
                true => text.split(' ').any(|it| it.starts_with(wanted)),
                false => text.contains(wanted),
            };
            query.split(' ').all(has)
        };
        for (group, step) in [(None, 1), (Some(self.groups[0]), CONVERSATIONS)] {
            let texts = (0..self.messages).step_by(step).map(|it| self.text(it));
            let expected = texts.filter(fits).take(PAGE).count();
            let found = client.search(group, query, None, PAGE).await?.messages;
            ensure!(
                found.len() == expected && found.iter().all(|it| fits(&it.text)),
                "check failed: a search for {query:?} finds {} messages, and {expected} fit",
                found.len()
            );
        }
        Ok(())
    }

    /// The three calls take turns, so that a change in the machine's speed affects them all.
    async fn time(&self, client: &Client, query: &str, after_news: bool) -> Result<Vec<Figure>> {
        let (group, mut times) = (self.groups[0], [const { Vec::new() }; 3]);
        for round in 0..ROUNDS {
            times[0].push(timed(client.messages(group, None, PAGE)).await?);
            for (scope, times) in [None, Some(group)].into_iter().zip(&mut times[1..]) {
                if after_news {
                    self.send(client, self.messages + round).await?;
                    client.sync().await?;
                }
                times.push(timed(client.search(scope, query, None, PAGE)).await?);
            }
        }
        Ok(figures(times))
    }

    /// As for a program that opens the home for one call.
    async fn time_cold(&self, home: &Home, query: &str) -> Result<Vec<Figure>> {
        let (group, mut times) = (self.groups[0], [const { Vec::new() }; 3]);
        for turn in 0..3 * OPENINGS {
            let start = Instant::now();
            let client = Client::open(&home.folder).await?;
            match turn % 3 {
                0 => drop(client.messages(group, None, PAGE).await?),
                1 => drop(client.search(None, query, None, PAGE).await?),
                _ => drop(client.search(Some(group), query, None, PAGE).await?),
            }
            times[turn % 3].push(start.elapsed());
            client.close().await?;
        }
        Ok(figures(times))
    }
}

fn figures(times: [Vec<Duration>; 3]) -> Vec<Figure> {
    let [page, all, one] = times.map(median);
    vec![
        Figure::microseconds("page", page),
        Figure::microseconds("all", all),
        Figure::microseconds("one", one),
        Figure::ratio("all against page", all.div_duration_f64(page)).at_most(TARGET),
        Figure::ratio("one against page", one.div_duration_f64(page)).at_most(TARGET),
    ]
}

async fn timed<T>(call: impl Future<Output = Result<T, sheaf_sdk::Error>>) -> Result<Duration> {
    let start = Instant::now();
    call.await?;
    Ok(start.elapsed())
}

/// A word of its own for each rank, of 2 to 12 letters. The common ones are the short ones.
fn word(rank: usize) -> String {
    let (mut rest, mut word) = (rank, String::new());
    while rest > 0 {
        word.push(char::from(b"bdfgklmnprst"[rest % 12]));
        word.push(char::from(b"aeiou"[rest / 12 % 5]));
        rest /= 60;
    }
    word + ["", "n", "ing", "tion", "lessly"][rank % 5 * rank.min(100) / 100]
}
