//! The real `sheaf` binary, against a real relay in this process.

mod account;
mod chat;
mod conversations;
mod demo;
mod desktop;
mod devices;
mod files;
mod groups;
mod history;
mod keyring;
mod keyring_migration;
mod list;
mod messages;
mod pasted;
mod paths;
mod sharing;
mod spelling;
mod stored_files;
mod tmux;
mod world;
