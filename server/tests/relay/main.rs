//! The relay as its clients and its operator see it.

mod accounts;
mod binary;
mod bounds;
mod connect;
mod faults;
mod logs;
mod malformed;
mod packages;
mod support;
