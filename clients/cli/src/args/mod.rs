//! The command line. Scripts rely on these spellings.

mod account;
mod command;
mod demo;
mod group;
mod list;
mod message;
mod parse;

pub(crate) use account::{
    AccountCommand, ContactCommand, DeviceCommand, FolderCommand, PassphraseCommand, Registration,
};
pub(crate) use command::{Args, Command, HomeCommand};
pub(crate) use demo::{DemoArgs, DemoPart, NamedHome};
pub(crate) use group::{Adders, GroupCommand, Names, Settings, Target};
pub(crate) use list::{ListCommand, Switch};
pub(crate) use message::{MessageCommand, MessageTarget, ReadArgs, SendArgs, TimelineArgs};
pub(crate) use parse::parse;
