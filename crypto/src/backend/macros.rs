//! Macros that the vector back ends share.

/// Implements each method by the function of the same name in the given module.
#[cfg(target_arch = "x86_64")]
macro_rules! forward {
    ($($module:ident::$name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline]
        fn $name(self, $($argument: $type),*) {
            // SAFETY: the function is safe but for the CPU features it needs, which `self` proves.
            unsafe { $module::$name($($argument),*) }
        }
    )*};
}

/// Implements each method by the given expression, which may use the CPU's features.
macro_rules! methods {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe, reason = "not every expression needs a feature")]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: the expression is safe but for the CPU features it needs, which `self` proves.
            unsafe { $body }
        }
    )*};
}

/// Unrolls a loop: repeats `$body` with `$i` as each constant, so that indices and conditions are
/// settled at compile time.
macro_rules! unrolled {
    (|$i:ident in $($n:literal)*| $body:expr) => {{
        $({
            let $i: usize = $n;
            $body;
        })*
    }};
}
