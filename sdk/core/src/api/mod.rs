//! The types that apps see. None of them is stored as it is: see [`crate::records`].

pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod list;
pub(crate) mod message;
pub(crate) mod people;
pub(crate) mod phrase;
pub(crate) mod protection;
pub(crate) mod status;
pub(crate) mod timeline;
pub(crate) mod view;
