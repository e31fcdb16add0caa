//! Running a test once for each suite. No promise of compatibility covers this module.

use std::cell::Cell;

use crate::realm::Realm;

thread_local! {
    static SUITE: Cell<&'static str> = const { Cell::new("mm768") };
}

/// A realm with the suite of the test that this thread runs: `mm768`, unless it is one that
/// [`on_every_suite!`](crate::on_every_suite) names.
pub fn realm(name: &str) -> Realm {
    Realm::new(name, SUITE.get()).expect("the suite exists")
}

/// Runs `test` with [`realm`] giving this suite.
pub fn with_suite(suite: &'static str, test: impl FnOnce()) {
    let earlier = SUITE.replace(suite);
    test();
    SUITE.set(earlier);
}

/// Makes three tests of each function: `NAME::mm768`, `NAME::mm1024` and `NAME::xwing`.
#[macro_export]
macro_rules! on_every_suite {
    (@ $test:ident: $($suite:ident)*) => {
        mod $test {
            $(
                #[test]
                fn $suite() {
                    $crate::testing::with_suite(stringify!($suite), super::$test);
                }
            )*
        }
    };
    ($($test:ident),* $(,)?) => {
        $($crate::on_every_suite!(@ $test: mm768 mm1024 xwing);)*
    };
}
