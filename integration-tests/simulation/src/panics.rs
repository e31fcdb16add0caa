//! Noticing panics, which tokio would otherwise confine to their tasks.

use std::{
    cell::RefCell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

thread_local! {
    /// Present while this thread runs a simulation.
    static PANICS: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns the messages of the panics on this thread meanwhile.
pub(crate) fn during(work: impl FnOnce()) -> Vec<String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANICS.with_borrow_mut(|panics| match panics {
                Some(panics) => panics.push(panic.to_string()),
                None => usual(panic),
            });
        }));
    });
    PANICS.set(Some(Vec::new()));
    // The hook has the message.
    let _ = panic::catch_unwind(AssertUnwindSafe(work));
    PANICS.take().unwrap_or_default()
}
