//! Pushes, when the writers and the device are at different relays.

use std::time::Duration;

use sheaf_load::{
    processes::Service,
    stage::{found, say, sync},
    steps::eventually,
};
use sheaf_sdk::Client;
use tokio::time::sleep;

use crate::{
    push_service::PushService,
    rig::{RELAYS, Rig},
};

#[tokio::test(flavor = "multi_thread")]
async fn one_relay_pushes_for_all_and_another_takes_over_what_a_killed_one_owed() {
    let Some(mut rig) = Rig::new() else { return };
    let service = PushService::start().await;
    rig.nats.start();
    std::fs::write(rig.path("push.toml"), service.settings(5)).unwrap();
    let serve = |index| Service::start(rig.serve(index).arg("--config").arg(rig.path("push.toml")));
    let [first, second, _third]: [_; RELAYS] = std::array::from_fn(serve);
    let [alice, bob, carol] = &rig.one_at_each().await;
    let group = found(alice, &[bob, carol]).await;
    // Times are whole seconds, and their tokens must come after their joining has been dealt with.
    sleep(Duration::from_secs(2)).await;
    // Carol stays online, which only her own relay sees.
    for client in [bob, carol] {
        let name = &client.profile().name;
        client.set_push_token(Some(name)).await.unwrap();
    }
    sync(&[bob, carol]).await;
    Client::close(bob).await.unwrap();
    eventually("Bob has gone", async || rig.streams()[1] == 0).await;
    sleep(Duration::from_secs(1)).await;

    tokio::join!(say(alice, group, "one"), say(carol, group, "two"));
    service.expect("bob").await;
    sleep(Duration::from_secs(2)).await;
    assert!(!service.is_called().await);

    // This one waits for the interval's end, at a relay that does not live to see it.
    say(alice, group, "three").await;
    drop((first, second));
    let _second = serve(1);
    service.expect("bob").await;
}
