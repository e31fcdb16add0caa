//! Macros that the vector back ends share.

/// Implements each method by the function of the same name in the given module.
macro_rules! forward {
    ($($module:ident::$name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline]
        fn $name(self, $($argument: $type),*) {
            // SAFETY: the function is safe but for the CPU features it needs, which `self` proves.
            unsafe { $module::$name($($argument),*) }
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
