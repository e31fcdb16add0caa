import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

import { open } from "sheaf-client";

import { scenario } from "./world.js";

scenario("a leading ~ is the home folder", async (world) => {
  process.env.HOME = world.folder;
  writeFileSync(world.path("daemon"), '#!/bin/sh\nexec sheafd "$@"\n', { mode: 0o700 });
  const options = { name: "alice", invite: world.invite, sheafd: "~/daemon" };
  const alice = await world.own(open("~/alice", options));
  assert.ok(existsSync(world.path("alice", "sheafd.sock")));
  const { group } = await alice.groups.create("Notes");
  writeFileSync(world.path("route.txt"), "north");
  await alice.attachments.save(await alice.attachments.send(group, "~/route.txt"), "~/saved");
  assert.equal(readFileSync(world.path("saved", "route.txt"), "utf8"), "north");
});
