//! Three `sheaf-relay` processes on a real PostgreSQL and a real NATS, all of each test's own.
//!
//! Every test's name starts with `cluster::`, so that `make test-cluster` can pick them out.

#[path = "."]
mod cluster {
    mod across;
    mod authority;
    mod backups;
    mod failover;
    mod hosting;
    mod kills;
    mod load;
    mod logins;
    mod moving;
    mod promotion;
    mod push;
    mod races;
    mod renewals;
    mod restoring;
    mod start;
    mod years;
}
#[path = "../chat/certificates.rs"]
mod certificates;
mod line;
#[path = "../chat/push_service.rs"]
#[allow(dead_code, reason = "the tests of one relay use more of it")]
mod push_service;
mod rig;
mod workload;
