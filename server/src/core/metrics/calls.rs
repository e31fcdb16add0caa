//! Calls and their bytes, by method.

use http::HeaderMap;
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use sheaf_proto::Refusal;
use tonic::{Code, Status};

use super::counters::Counters;

/// The values of the label `method`. A caller can name any method, so the rest count as "other".
const METHODS: &[&str] = &[
    "Submit",
    "Follow",
    "SendSignal",
    "SubmitCommit",
    "FetchKeys",
    "GetRealm",
    "Challenge",
    "Register",
    "Login",
    "GetAccount",
    "Revoke",
    "ReplaceKey",
    "FindKey",
    "LookUp",
    "DeleteAccount",
    "SetPushToken",
    "StockKeyPackages",
    "ClaimKeyPackages",
    "Knock",
    "Report",
    "PutBlob",
    "GetBlob",
    "CopyBlob",
    "DeleteBlob",
    "OpenPipe",
    "JoinPipe",
    "other",
];

pub(crate) struct Calls {
    outcomes: Family<[(&'static str, String); 2], Counter>,
    received: Counters,
    delivered: Counters,
    /// The counters of the usual case, for each of [`METHODS`].
    methods: Vec<Method>,
}

struct Method {
    name: &'static str,
    succeeded: Counter,
    received: Counter,
    delivered: Counter,
}

/// A call that has no answer yet. If it is dropped so, it counts as cancelled.
pub(crate) struct Call<'a> {
    calls: &'a Calls,
    method: &'a Method,
    answered: bool,
}

impl Default for Calls {
    fn default() -> Self {
        let mut calls = Self {
            outcomes: Family::default(),
            received: Counters::new("method", METHODS),
            delivered: Counters::new("method", METHODS),
            methods: Vec::new(),
        };
        let method = |&name| Method {
            name,
            succeeded: calls.counter(name, "ok"),
            received: calls.received.of(name),
            delivered: calls.delivered.of(name),
        };
        calls.methods = METHODS.iter().map(method).collect();
        calls
    }
}

impl Calls {
    pub(crate) fn begin(&self, method: &str) -> Call<'_> {
        let known = self.methods.iter().position(|it| it.name == method);
        Call {
            calls: self,
            method: &self.methods[known.unwrap_or(METHODS.len() - 1)],
            answered: false,
        }
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        let help = "Calls, or for a stream its opening";
        registry.register("calls", help, self.outcomes.clone());
        let help = "Bytes of gRPC messages from devices";
        registry.register("received_bytes", help, self.received.family.clone());
        let help = "Bytes of gRPC messages to devices";
        registry.register("delivered_bytes", help, self.delivered.family.clone());
    }

    fn counter(&self, method: &str, outcome: &str) -> Counter {
        let labels = [("method", method.into()), ("outcome", outcome.into())];
        self.outcomes.get_or_create_owned(&labels)
    }
}

impl Call<'_> {
    pub(crate) fn method(&self) -> &'static str {
        self.method.name
    }

    pub(crate) fn received_bytes(&self) -> Counter {
        self.method.received.clone()
    }

    pub(crate) fn delivered_bytes(&self) -> Counter {
        self.method.delivered.clone()
    }

    /// Counts the call by its response's headers, which have a status only if it failed.
    pub(crate) fn answer(mut self, headers: &HeaderMap) {
        self.answered = true;
        match Status::from_header_map(headers) {
            None => self.method.succeeded.inc(),
            Some(status) => self.calls.counter(self.method(), &outcome(&status)).inc(),
        };
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if !self.answered {
            self.calls.counter(self.method(), "cancelled").inc();
        }
    }
}

fn outcome(status: &Status) -> String {
    if let Some(refusal) = Refusal::from_status(status) {
        let name = refusal.reason.as_str_name();
        return name.trim_start_matches("REASON_").to_ascii_lowercase();
    }
    let outcome = match status.code() {
        Code::Unavailable => "unavailable",
        Code::DeadlineExceeded => "timeout",
        Code::Aborted | Code::Cancelled => "cancelled",
        _ => "malformed",
    };
    outcome.into()
}

#[cfg(test)]
mod tests {
    use super::METHODS;

    /// The listener goes by these names too.
    #[test]
    fn every_method_of_the_service_is_known() {
        let service = include_str!("../../../../proto/sheaf/v1/relay.proto");
        let calls = service.lines().filter_map(|it| it.strip_prefix("  rpc "));
        let names = Vec::from_iter(calls.filter_map(|it| it.split('(').next()));
        assert!(names.contains(&"Follow"));
        for name in names {
            assert!(METHODS.contains(&name), "{name}");
        }
    }
}
