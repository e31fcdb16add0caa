//! What goes wrong in the field, and who may make which call to the relay.

mod absence;
mod acceptance;
mod access;
mod attachments;
mod backups;
mod devices;
mod fairness;
mod homes;
mod identity;
mod invitations;
mod keepalive;
mod limits;
mod linking;
mod network;
mod recovery;
mod rollback;
mod scale;
mod suites;
mod support;
mod upkeep;
mod valve;
