//! The command line. Scripts rely on these spellings.

mod account;
mod command;
mod data;
mod demo;
mod group;
mod invite;
mod list;
mod message;
mod parse;
mod profile;
mod state;

pub(crate) use account::{
    AccountCommand, ContactCommand, DeviceCommand, FolderCommand, PassphraseCommand, Registration,
};
pub(crate) use command::{Args, Command, HomeCommand};
pub(crate) use data::{DataCommand, Erasure};
pub(crate) use demo::{DemoArgs, DemoPart, NamedHome};
pub(crate) use group::{Adders, GroupCommand, Names, OnOff, Settings, Target};
pub(crate) use invite::{InviteCommand, JoinArgs};
pub(crate) use list::{ListCommand, Switch};
pub(crate) use message::{
    CustomArgs, MessageCommand, MessageTarget, ReadArgs, SavePlace, SearchArgs, SendArgs,
    TimelineArgs,
};
pub(crate) use parse::parse;
pub(crate) use profile::{ProfileCommand, ProfileSettings};
pub(crate) use state::StateArgs;
