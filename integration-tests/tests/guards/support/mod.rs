//! The parts that the tests play, and the checks that they share.

pub(crate) mod fields;
pub(crate) mod hostile;
pub(crate) mod mortal;
pub(crate) mod scene;
pub(crate) mod tap;
pub(crate) mod thief;
pub(crate) mod wiretap;
pub(crate) mod world;
