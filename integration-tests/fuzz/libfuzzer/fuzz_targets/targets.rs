//! Runs the target that `SHEAF_FUZZ_TARGET` names under libFuzzer.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use rand::{SeedableRng, rngs::StdRng};
use sheaf_fuzz::{Target, mutate, targets};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("SHEAF_FUZZ_TARGET").unwrap_or_default();
    targets().find(|it| it.name == name).unwrap_or_else(|| {
        let names = Vec::from_iter(targets().map(|it| it.name)).join(", ");
        eprintln!("set SHEAF_FUZZ_TARGET to one of: {names}");
        std::process::exit(2)
    })
});

fuzz_target!(|input: &[u8]| {
    (TARGET.run)(input);
});

// libFuzzer's own mutations rarely keep the lengths of nested protobuf messages right.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    if seed.is_multiple_of(2) {
        return fuzzer_mutate(data, size, max_size);
    }
    let changed = mutate(&data[..size], &mut StdRng::seed_from_u64(seed.into()));
    let size = changed.len().min(max_size);
    data[..size].copy_from_slice(&changed[..size]);
    size
});
