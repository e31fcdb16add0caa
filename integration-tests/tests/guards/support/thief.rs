//! A thief who has copied a device's secrets, and has all that clients submit.

use sheaf_crypto::Secret;
use sheaf_load::eavesdropper::{Loot, Recording};
use sheaf_sdk::Client;

use super::{wiretap::Submission, world::World};

pub(crate) fn eavesdrop(world: &World, stolen: &[Secret]) -> Loot {
    let mut recording = Recording::new(&world.realm);
    for (group, submission) in world.wiretap.submitted() {
        match submission {
            Submission::Commit(commit) => recording.add_commit(*commit),
            Submission::Renewal(renewal) => recording.add_renewal(*renewal),
            Submission::Message(message) => recording.add_message(group, message),
            Submission::Request(_) => {}
        }
    }
    recording.eavesdrop(stolen)
}

pub(crate) async fn steal(client: &Client) -> Vec<Secret> {
    client.secrets().await.unwrap()
}
