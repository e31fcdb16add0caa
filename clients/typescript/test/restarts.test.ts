import assert from "node:assert/strict";
import { existsSync } from "node:fs";

import { type Client, OutcomeUnknownError, UnavailableError } from "sheaf-client";

import { next, scenario, stop, texts, thrown, until } from "./world.js";

/** Waits until the daemon has stored a request. With the relay stopped, it cannot have answered. */
function stored(client: Client, group: string): Promise<void> {
  return until(async () => (await client.groups.get(group)).queuedRequests > 0n);
}

scenario("events resume across restarts without loss or repeats", async (world) => {
  const { alice, bob, group } = await world.pair();
  await alice.messages.send(group, "before");
  await bob.sync();
  const events = bob.events({ fromNow: true });
  await next(events, "connection");

  for (const signal of ["SIGKILL", "SIGTERM", "SIGKILL"] as const) {
    world.signal("bob", signal);
    const sent = [await alice.messages.send(group, "one"), await alice.messages.send(group, "two")];
    // They are stored before the stream is back, where starting from now again would miss them.
    await bob.sync();
    for (const { id } of sent) assert.equal((await next(events, "message")).id, id);
  }
});

scenario("a daemon that was started here comes back without a call", async (world) => {
  await world.user("alice");
  world.signal("alice", "SIGTERM");
  const socket = world.path("alice", "sheafd.sock");
  await until(() => !existsSync(socket));
  await until(() => existsSync(socket));
  const attached = await world.open("alice", { sheafd: world.path("none") });
  assert.equal((await attached.status()).profile?.name, "alice");
});

scenario("a send whose daemon is killed makes one message", async (world) => {
  const { alice, bob, group } = await world.pair();
  world.signalRelay("SIGSTOP");
  const sending = alice.messages.send(group, "once");
  await stored(alice, group);
  world.signal("alice", "SIGKILL");
  world.signalRelay("SIGCONT");
  const sent = await sending;
  assert.deepEqual(await texts(alice, group), ["once"]);
  assert.deepEqual(await texts(bob, group), ["once"]);
  assert.equal((await bob.messages.get(sent)).text, "once");
});

scenario("a change whose daemon is killed is not made again", async (world) => {
  const { alice, group } = await world.pair();
  world.signalRelay("SIGSTOP");
  const rotating = thrown(alice.groups.rotateKeys(group), OutcomeUnknownError);
  await stored(alice, group);
  world.signal("alice", "SIGKILL");
  world.signalRelay("SIGCONT");
  assert.equal((await rotating).idempotencyKey, undefined);
});

scenario("a client waits for a daemon that is not its own, within a bound", async (world) => {
  const daemon = await world.daemon("alice");
  const { alice, bob, group } = await world.pair({ retryMs: 200 });
  const patient = await world.open("alice");
  const events = alice.events({ fromNow: true });
  await next(events, "connection");
  const updated = next(events, "updated");

  world.signalRelay("SIGSTOP");
  const sending = thrown(alice.messages.send(group, "once"), OutcomeUnknownError);
  await stored(alice, group);
  await stop(daemon.child, "SIGKILL");
  world.signalRelay("SIGCONT");
  const { idempotencyKey } = await sending;
  await thrown(alice.messages.send(group, "never"), UnavailableError);
  assert.equal(existsSync(world.path("alice.pid")), false);

  const updating = patient.groups.update(group, { title: "Back" });
  await world.daemon("alice");
  await updating;
  assert.equal((await updated).title, "Back");
  await alice.messages.send(group, "once", { idempotencyKey });
  assert.deepEqual(await texts(bob, group), ["once"]);
});
