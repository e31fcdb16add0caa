import assert from "node:assert/strict";

import { Reason } from "sheaf-client";

import { all, next, refused, scenario } from "./world.js";

scenario("an event is handled once the loop asks for the next", async (world) => {
  const alice = await world.user("alice");
  const { group } = await alice.groups.create("Notes");
  for (const text of ["one", "two", "three"]) await alice.messages.send(group, text);
  const stored = (): ReturnType<typeof alice.events> =>
    alice.events({ reader: "bot", follow: false });
  const unhandled = async (): Promise<string> => (await next(stored(), "message")).text;

  await assert.rejects(async () => {
    for await (const { kind } of alice.events({ reader: "bot" })) {
      if (kind.case === "message") throw new Error("the body failed");
    }
  }, /the body failed/);
  assert.equal(await unhandled(), "one");

  let last = 0n;
  for await (const { kind, cursor } of alice.events({ reader: "bot" })) {
    if (kind.case !== "message") continue;
    last = cursor;
    if (kind.value.text === "two") break;
    // The cursor moves although the daemon that gave the event is gone.
    world.signal("alice", "SIGKILL");
  }
  assert.equal(await unhandled(), "two");
  await alice.readers.advance("bot", last);
  assert.equal((await all(stored())).length, 1);
  const listed = (await alice.readers.list()).map(({ name, cursor }) => [name, cursor]);
  assert.deepEqual(listed, [["bot", (await alice.status()).cursor]]);

  await alice.readers.forget("bot");
  assert.equal(await unhandled(), "one");
  await refused(alice.events({ reader: "" }).next(), Reason.INVALID);
});
