//! The relay as its clients and its operator see it.

mod accounts;
mod admin;
mod answers;
mod arrivals;
mod backups;
mod batches;
mod binary;
mod blob_access;
mod blobs;
mod bounds;
mod certificates;
mod connect;
mod deletion;
mod faults;
mod local;
mod logs;
mod malformed;
mod members;
mod metrics;
mod operations;
mod outsiders;
mod packages;
mod pipes;
mod signals;
mod support;
mod web;
