//! A commit's header: decoding its core, and checking its signature.

use prost::Message;

use crate::{
    fields::count_fields,
    identity::Certificate,
    limits,
    realm::Realm,
    violation::{Violation, ensure},
    wire,
};

/// The bytes that the committer signs to complete a header. `header.signature` is not read.
pub fn header_message(realm: &Realm, sender: &Certificate, header: &wire::Header) -> Vec<u8> {
    let encoder = realm
        .encode("header")
        .array(sender.hash())
        .bytes(&header.core);
    encoder
        .bytes(&header.state_hash)
        .bytes(&header.tag)
        .finish()
}

/// Decodes a header's core, without judging what it says.
pub fn decode_core(header: &wire::Header) -> Result<wire::Core, Violation> {
    let bytes = header.core.as_slice();
    Violation::check_limit(bytes.len(), limits::CORE_BYTES, "bytes in a commit's core")?;
    // Bound the count before decoding allocates. The bound leaves room for fields that are not
    // operations, and the exact limit is checked later.
    let malformed = || Violation::Malformed("commit's core");
    if count_fields(bytes, &[]).ok_or_else(malformed)? > 2 * limits::OPERATIONS {
        return Err(Violation::Limit {
            what: "operations in a commit",
            limit: limits::OPERATIONS,
        });
    }
    let core = wire::Core::decode(bytes).map_err(|_| malformed())?;
    // Unknown fields are refused. If they were skipped, a group would fork as soon as a later
    // release gave one a meaning.
    ensure(core.encode_to_vec() == bytes, Violation::UnknownField)?;
    Ok(core)
}

pub(crate) fn check_header_signature(
    realm: &Realm,
    sender: &Certificate,
    header: &wire::Header,
) -> Result<(), Violation> {
    let message = header_message(realm, sender, header);
    ensure(
        sender.signed(realm, &message, &header.signature),
        Violation::HeaderSignature,
    )
}
