//! The real `sheaf` binary, against a real relay in this process.

mod account;
mod demo;
mod groups;
mod messages;
mod sharing;
mod world;
