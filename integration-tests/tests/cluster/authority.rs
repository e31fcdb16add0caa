//! The realm's authority, which in a cluster is in no file.

use std::process::Command;

use sheaf_load::processes::{Service, complaint, succeeded};

use crate::rig::{Rig, free_address};

#[test]
fn a_command_prints_what_a_caller_of_the_admin_api_has_to_trust() {
    let Some(rig) = Rig::new() else { return };
    assert!(complaint(&mut rig.command(&["authority"])).contains("holds no realm"));
    let (mut serve, admin) = (rig.serve(0), free_address());
    serve.args(["--admin-tls=on", "--admin-listen", &admin]);
    let _relay = Service::start(serve.env("SHEAF_RELAY_ADMIN_TOKEN", "t".repeat(32)));
    std::fs::write(rig.path("authority.pem"), rig.operate(&["authority"])).unwrap();

    let mut caller = Command::new("openssl");
    caller.args(["s_client", "-verify_return_error", "-connect", &admin]);
    caller.args(["-verify_hostname", sheaf_proto::PINNED_SERVER_NAME]);
    let said = succeeded(caller.arg("-CAfile").arg(rig.path("authority.pem")));
    assert!(said.contains("Verification: OK"), "{said}");
}
