//! Sheaf's fuzz targets. `README.md` says how to run them.
//!
//! A target is a function of bytes. It returns whether the code under test accepted them, and panics
//! if that code panics or breaks an invariant.

mod ciphers;
mod client;
mod formats;
mod grpc;
mod machine;
mod mutate;
mod recording;
mod relay;
mod table;
mod text;
mod transfers;

pub use mutate::mutate;

/// One thing to fuzz.
pub struct Target {
    /// The name of its function.
    pub name: &'static str,
    /// Tries one input, and says whether it was accepted.
    pub run: fn(&[u8]) -> bool,
    /// Makes inputs that are accepted. They are the same every time.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// How many inputs `cargo test` tries, by what each costs.
    pub cases: usize,
}

/// Every target.
pub fn targets() -> impl Iterator<Item = &'static Target> {
    let modules = [
        text::TARGETS,
        transfers::TARGETS,
        ciphers::TARGETS,
        formats::TARGETS,
        machine::TARGETS,
        relay::TARGETS,
        client::TARGETS,
    ];
    modules.into_iter().flatten()
}

/// Lists a module's targets, each as `function, cases, seeds;`.
macro_rules! declare {
    ($($run:ident, $cases:literal, $seeds:expr;)*) => {
        pub(crate) const TARGETS: &[crate::Target] = &[$(crate::Target {
            name: stringify!($run),
            run: $run,
            seeds: || Vec::from_iter($seeds.into_iter().map(Vec::from)),
            cases: $cases,
        }),*];
    };
}
use declare;
