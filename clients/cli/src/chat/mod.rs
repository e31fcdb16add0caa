//! `sheaf chat`: the terminal client. `docs/chat.md` is its manual.
//!
//! [`state`] decides and [`view`] draws, both without I/O. [`calls`] speaks to the daemon and
//! [`screen`] to the terminal. The loop here joins them, and never waits for a call.

mod calls;
mod screen;
mod state;
#[cfg(test)]
mod tests;
mod view;

use std::{pin::pin, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use sheaf_proto::daemon::GetStatusRequest;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use crate::{
    failure::Failure,
    session::{Api, Session},
    terminal::tell,
};
use calls::Calls;
use screen::Screen;
use state::App;

/// The shortest time between two redraws, so that a flood of events or keys is drawn in batches.
const FRAME: Duration = Duration::from_millis(25);
/// The longest time between two redraws, so that an expired typing notice disappears by itself.
const IDLE: Duration = Duration::from_secs(1);
/// How many events may wait for the loop. The daemon keeps the rest.
const BACKLOG: usize = 256;

pub(crate) async fn run(session: &mut Session, group: Option<String>) -> Result<(), Failure> {
    Screen::check()?;
    // Whatever may ask for a passphrase, or end with an error, comes before the screen is taken.
    let me = session.profile().await?.name;
    let first = match group {
        Some(query) => match session.resolve(&query).await {
            Ok(found) => Some(found.id),
            Err(_) => Some(session.conversation(&query).await?),
        },
        None => None,
    };
    let status = session.ask(Api::get_status, GetStatusRequest {}).await?;

    // These are dropped in reverse order, however the function ends. So the terminal is restored
    // before `Farewell` or an interrupted call prints anything.
    let mut app = Farewell(App::new(me, first));
    let app = &mut app.0;
    let (sender, mut updates) = mpsc::channel(BACKLOG);
    let calls = Calls::new(session, sender);
    let mut running = FuturesUnordered::new();
    let mut following = pin!(calls.follow(status.cursor));
    let mut screen = Screen::take()?;

    let (mut drawn, mut due) = (Instant::now(), Instant::now());
    while !app.is_finished() {
        running.extend(app.take_jobs().into_iter().map(|job| calls.run(job)));
        tokio::select! {
            () = sleep_until(due) => {
                screen.draw(std::mem::take(&mut app.repaint), |frame| view::draw(frame, app))?;
                app.after_drawing();
                drawn = Instant::now();
                due = drawn + IDLE;
                continue;
            }
            input = screen.input() => app.input(input?),
            Some(update) = updates.recv() => app.update(update),
            Some(update) = running.next() => app.update(update),
            () = &mut following => {}
        }
        due = drawn + FRAME;
    }
    Ok(())
}

/// Prints what was typed and not sent, also after a signal or a panic.
struct Farewell(App);

impl Drop for Farewell {
    fn drop(&mut self) {
        for (label, text) in self.0.unsent() {
            tell("note", &label);
            text.lines().for_each(|line| tell("", line));
        }
    }
}
