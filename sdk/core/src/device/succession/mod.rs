//! Carrying a conversation on in a successor group: `moving` founds and enters it, and `stragglers`
//! brings in those who were missed at first.

mod moving;
mod stragglers;
