/// No other crate can implement a trait that needs this one, so such a trait can gain methods.
pub trait Sealed {}
