//! The parts of FIPS 203 that the mKEM is made of, generic over the back end.

pub(crate) mod pke;
pub(crate) mod sample;

#[cfg(test)]
mod tests;
