//! The terminal: taking it, its input, and giving it back.

use std::{
    io::{self, IsTerminal, Stdout},
    mem::ManuallyDrop,
    panic,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use ratatui::{
    Frame, Terminal,
    backend::CrosstermBackend,
    crossterm::{
        cursor,
        event::{
            self, DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste,
            EnableFocusChange, Event,
        },
        execute,
        terminal::{self, EnterAlternateScreen, LeaveAlternateScreen},
    },
    style::Color,
};
use tokio::sync::mpsc;

use crate::{
    failure::Failure,
    terminal::{is_colourful, is_screen},
};

static TAKEN: AtomicBool = AtomicBool::new(false);

/// Dropping it restores the terminal, and so does a panic on any thread.
pub(super) struct Screen {
    /// It is never dropped, because its `Drop` panics if the terminal has hung up.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>,
    input: mpsc::Receiver<io::Result<Event>>,
    colour: bool,
}

impl Screen {
    pub(super) fn check() -> Result<(), Failure> {
        if io::stdin().is_terminal() && is_screen(&io::stdout()) {
            return Ok(());
        }
        let problem = "chat needs a terminal on stdin and stdout, with a TERM other than \"dumb\"";
        Err(Failure::new(problem).hint("scripts use `sheaf send` and `sheaf read --follow`"))
    }

    pub(super) fn take() -> Result<Self, Failure> {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        let (sender, input) = mpsc::channel(64);
        let terminal = Terminal::new(CrosstermBackend::new(io::stdout())).map_err(broken)?;
        let screen = Self {
            terminal: ManuallyDrop::new(terminal),
            input,
            colour: is_colourful(&io::stdout()),
        };
        TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode().map_err(broken)?;
        execute!(
            io::stdout(),
            EnterAlternateScreen,
            terminal::Clear(terminal::ClearType::All),
            EnableBracketedPaste,
            EnableFocusChange
        )
        .map_err(broken)?;
        thread::spawn(move || while sender.blocking_send(event::read()).is_ok() {});
        Ok(screen)
    }

    pub(super) async fn input(&mut self) -> Result<Event, Failure> {
        let next = self.input.recv().await.ok_or_else(panicked)?;
        next.map_err(broken)
    }

    /// Draws a frame. With `afresh` it repaints everything, and not only what has changed.
    pub(super) fn draw(
        &mut self,
        afresh: bool,
        picture: impl FnOnce(&mut Frame),
    ) -> Result<(), Failure> {
        if !TAKEN.load(Ordering::SeqCst) {
            return Err(panicked());
        }
        if afresh {
            let size = self.terminal.size().map_err(broken)?;
            self.terminal.resize(size.into()).map_err(broken)?;
        }
        let drawn = self.terminal.draw(|frame| {
            picture(frame);
            if !self.colour {
                let cells = &mut frame.buffer_mut().content;
                cells.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        });
        drawn.map(drop).map_err(broken)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        // Errors are ignored: they mean that the terminal has gone.
        let _ = execute!(
            io::stdout(),
            DisableFocusChange,
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

fn broken(error: io::Error) -> Failure {
    Failure::new(format_args!("cannot use the terminal: {error}"))
}

fn panicked() -> Failure {
    Failure::new("chat has stopped, because a part of it panicked")
}
