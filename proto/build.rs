//! Generates the wire types. `protox` parses the `.proto` files, so building needs no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

use protox::prost::Message;

const PROTOCOL: [&str; 6] = [
    "sheaf/v1/content.proto",
    "sheaf/v1/directory.proto",
    "sheaf/v1/evidence.proto",
    "sheaf/v1/group.proto",
    "sheaf/v1/link.proto",
    "sheaf/v1/relay.proto",
];
const ADMIN: &str = "sheaf/admin/v1/admin.proto";
const DAEMON: &str = "sheaf/daemon/v1/daemon.proto";

/// These hold credentials or keys, which must not reach a log.
const NO_DEBUG: &[&str] = &[
    ".sheaf.v1.Attachment",
    ".sheaf.v1.Briefing",
    ".sheaf.v1.LoginResponse",
    ".sheaf.v1.RegisterRequest",
    ".sheaf.v1.SetPushTokenRequest",
    ".sheaf.v1.Voucher",
    ".sheaf.admin.v1.BackUpResponse",
    ".sheaf.admin.v1.IssueInviteResponse",
    ".sheaf.admin.v1.RevokeInviteRequest",
    ".sheaf.daemon.v1.BackUpRequest",
    ".sheaf.daemon.v1.CreateInviteLinkResponse",
    ".sheaf.daemon.v1.DeleteAccountRequest",
    ".sheaf.daemon.v1.ExportSecretResponse",
    ".sheaf.daemon.v1.GetRecoveryPhraseResponse",
    ".sheaf.daemon.v1.InitRequest",
    ".sheaf.daemon.v1.JoinGroupRequest",
    ".sheaf.daemon.v1.JoinLinkRequest",
    ".sheaf.daemon.v1.ListInviteLinksResponse",
    ".sheaf.daemon.v1.OfferLinkRequest",
    ".sheaf.daemon.v1.OfferLinkResponse",
    ".sheaf.daemon.v1.ReplaceAccountKeyRequest",
    ".sheaf.daemon.v1.ReplaceAccountKeyResponse",
    ".sheaf.daemon.v1.RestoreRequest",
    ".sheaf.daemon.v1.RevokeDeviceRequest",
    ".sheaf.daemon.v1.RevokeInviteLinkRequest",
    ".sheaf.daemon.v1.SetPassphraseRequest",
    ".sheaf.daemon.v1.SetPushTokenRequest",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=sheaf");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let daemon = protox::compile([DAEMON], ["."])?;
    fs::write(out.join("daemon.binpb"), daemon.encode_to_vec())?;
    let grpc = env::var_os("CARGO_FEATURE_GRPC").is_some();
    let has_sockets = env::var("CARGO_CFG_TARGET_FAMILY")? != "wasm";
    let builder = || {
        tonic_prost_build::configure()
            .build_client(grpc)
            .build_server(grpc && has_sockets)
            .build_transport(has_sockets)
            .btree_map(".")
            .skip_debug(NO_DEBUG)
    };
    builder().compile_fds(protox::compile([ADMIN, DAEMON], ["."])?)?;
    builder()
        .codec_path("crate::codec::Codec")
        // Several of these are under way at once, and each copy would be a megabyte.
        .bytes(".sheaf.v1.PutBlobRequest.piece")
        // It is rare, and would make every entry of a log larger.
        .boxed(".sheaf.v1.Request.kind.knock")
        .compile_fds(protox::compile(PROTOCOL, ["."])?)?;
    Ok(())
}
