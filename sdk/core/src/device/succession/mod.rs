//! Carrying a conversation on in a successor group: `moving` founds and enters it, `stragglers` brings
//! in those who were missed at first, and `resending` makes up for the messages that the relay lost.

mod moving;
mod resending;
mod stragglers;
