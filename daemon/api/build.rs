//! Generates the table of methods from `daemon.proto`.
//!
//! The call `SendMessage` is bound to the function `handlers::send_message`, so a call without a
//! handler, or with one of the wrong types, does not compile.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use heck::ToSnakeCase;
use protox::prost_reflect::{
    DescriptorPool, MethodDescriptor, prost_types::method_options::IdempotencyLevel,
};

/// A link to the file in `proto/`, so that it is part of this crate's package.
const SOURCE: &str = "daemon.proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    let pool = DescriptorPool::from_file_descriptor_set(protox::compile([SOURCE], ["."])?)?;
    let service = pool.services().next().ok_or("there is no service")?;
    let mut table = String::from("&[\n");
    for method in service.methods() {
        writeln!(table, "{},", entry(&method))?;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    Ok(fs::write(out.join("methods.rs"), table + "]")?)
}

fn entry(method: &MethodDescriptor) -> String {
    let (name, ordered) = (method.name(), changes_a_group(method));
    let (request, response) = (method.input(), method.output());
    let (request, response) = (request.name(), response.name());
    let streams_requests = method.is_client_streaming();
    // The order is kept only if the handler reaches the SDK without waiting, so the handler of an
    // ordered call must be given its client, and cannot ask for it.
    let (serve, context) = match (streams_requests, ordered) {
        (true, _) => ("many_requests", "crate::home::TransferLease"),
        (false, true) => ("one_request", "crate::home::Lease"),
        (false, false) => ("one_request", "_"),
    };
    let answer = if method.is_server_streaming() {
        "many_responses"
    } else {
        "one_response"
    };
    let group = match (ordered, streams_requests) {
        (false, _) => "|_| None".into(),
        (true, upload) => format!(
            "|it| Some(<sheaf_proto::daemon::{request} as prost::Message>::decode(it).ok()?{}.group)",
            if upload { ".message?" } else { "" }
        ),
    };
    format!(
        "Method {{
            name: {name:?},
            streams_requests: {streams_requests},
            ordered: {ordered},
            group: {group},
            start: |call| call.{serve}::<{context}, sheaf_proto::daemon::{request}>(|context, request| {{
                let answer = crate::handlers::{handler}(context, request);
                Box::pin(async {{
                    Ok(crate::call::{answer}::<sheaf_proto::daemon::{response}>(answer.await?))
                }})
            }}),
        }}",
        handler = name.to_snake_case(),
    )
}

/// The rule that the top of `daemon.proto` states under "Order".
fn changes_a_group(method: &MethodDescriptor) -> bool {
    let options = method.method_descriptor_proto().options.as_ref();
    let reads = options.is_some_and(|it| it.idempotency_level() == IdempotencyLevel::NoSideEffects);
    // An upload names its group in the message that its first request carries.
    let has = |field| method.input().get_field_by_name(field).is_some();
    let names_group = has("group") || method.is_client_streaming() && has("message");
    names_group && !reads && !method.is_server_streaming()
}
