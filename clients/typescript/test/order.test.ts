import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";

import { Reason } from "sheaf-client";

import { all, next, refused, scenario, texts, thrown } from "./world.js";

const numbers = (count: number): string[] => Array.from({ length: count }, (_, at) => String(at));

scenario("sends that do not wait for each other arrive in order", async (world) => {
  const { alice, bob, group } = await world.pair();
  // This is more than a connection carries at once.
  const sent = numbers(300);
  await Promise.all(sent.map((text) => alice.messages.send(group, text)));
  assert.deepEqual((await texts(bob, group)).reverse(), sent);
});

scenario("files, edits and reactions keep their places, past calls that fail", async (world) => {
  const { alice, bob, group } = await world.pair();
  const first = await alice.messages.send(group, "first");
  await bob.sync();
  const after = (await bob.status()).cursor;
  writeFileSync(world.path("large"), new Uint8Array(3 << 20));
  await Promise.all([
    alice.attachments.send(group, world.path("large"), { text: "file" }),
    refused(alice.messages.send(group, ""), Reason.INVALID),
    alice.messages.react(first, "👍"),
    thrown(alice.attachments.send(group, world.path("missing")), Error),
    alice.messages.edit(first, "edited"),
    alice.messages.react(first, "👍", { remove: true }),
    alice.messages.send(group, "last", { replyTo: first.id }),
  ]);
  await bob.sync();
  const events = await all(bob.events({ after, follow: false }));
  assert.deepEqual(
    events.map(({ kind }) => (kind.case === "message" ? kind.value.text : kind.case)),
    ["file", "reacted", "edited", "reacted", "last"],
  );
  assert.deepEqual((await bob.messages.get(first)).reactions, []);
});

scenario("sends are announced without the relay, and in order after a kill", async (world) => {
  const { alice, bob, group } = await world.pair();
  const sent = numbers(64);
  const send = (text: string): Promise<unknown> => alice.messages.send(group, text);
  const events = alice.events({ fromNow: true });
  await next(events, "connection");
  world.signalRelay("SIGSTOP");
  let answered = false;
  const sending = sent.slice(0, 32).map((text) => send(text).then(() => (answered = true)));
  for (const text of sent.slice(0, 32)) {
    const id = (await next(events, "queued")).message;
    assert.equal((await alice.messages.get({ group, id })).text, text);
  }
  assert.equal(answered, false);

  world.signal("alice", "SIGKILL");
  const later = sent.slice(32).map(send);
  world.signalRelay("SIGCONT");
  await Promise.all([...sending, ...later]);
  await alice.sync();
  assert.deepEqual((await texts(bob, group)).reverse(), sent);
});
