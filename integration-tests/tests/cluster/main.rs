//! Three `sheaf-relay` processes on a real PostgreSQL and a real NATS, all of each test's own.
//!
//! Every test's name starts with `cluster::`, so that `make test-cluster` can pick them out.

#[path = "."]
mod cluster {
    mod across;
    mod backups;
    mod failover;
    mod hosting;
    mod kills;
    mod load;
    mod moving;
    mod promotion;
    mod races;
    mod renewals;
    mod restoring;
    mod start;
}
mod line;
mod rig;
mod workload;
