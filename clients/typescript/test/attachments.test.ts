import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";

import { Reason } from "sheaf-client";

import { all, refused, scenario, texts, thrown } from "./world.js";

scenario("a file arrives whole, though both daemons are killed on the way", async (world) => {
  const { alice, bob, group } = await world.pair();
  const bytes = randomBytes((6 << 20) + 1);
  writeFileSync(world.path("topo.png"), bytes);
  const counts: number[] = [];
  const sent = await alice.attachments.send(group, world.path("topo.png"), {
    text: "The crag",
    mediaType: "image/png",
    onProgress(done, total) {
      assert.equal(total, bytes.length);
      if (counts.push(done) === 3) world.signal("alice", "SIGKILL");
    },
  });
  assert.equal(counts.filter((done) => done === counts[0]).length, 2);
  assert.equal(counts.at(-1), bytes.length);
  await alice.sync();
  assert.deepEqual(await texts(bob, group), ["The crag"]);
  const { attachment } = await bob.messages.get(sent);
  assert.deepEqual([attachment?.name, attachment?.mediaType], ["topo.png", "image/png"]);

  const pid = world.pid("bob");
  const pieces: Uint8Array[] = [];
  let fetched = 0;
  for await (const piece of bob.attachments.read(sent, { onProgress: (n) => (fetched = n) })) {
    if (pieces.push(piece) === 2) world.signal("bob", "SIGKILL");
  }
  assert.notEqual(world.pid("bob"), pid);
  assert.equal(fetched, bytes.length);
  assert.ok(Buffer.concat(pieces).equals(bytes));

  const path = await bob.attachments.save(sent, world.path("new", "folder"));
  assert.equal(path, world.path("new", "folder", "topo.png"));
  assert.ok(readFileSync(path).equals(bytes));
});

scenario("a name never chooses the path, and nothing is overwritten", async (world) => {
  const { alice, bob, group } = await world.pair();
  const folder = world.path("downloads");
  const names = ["../up", world.path("up"), "..\\up", "..", ".profile", "-rf", "a\n\x1b[2J\u202eb"];
  const saved = new Map<string, string>();
  for (const name of [...names, "é".repeat(125) + ".txt", "same.txt", "same.txt"]) {
    const content = `file ${String(saved.size)}`;
    const sent = await alice.attachments.send(group, Buffer.from(content), { name });
    await bob.sync();
    // The daemon mends the sender's name, so the second tries the client's own check.
    for (const options of [{}, { name }]) {
      const path = await bob.attachments.save(sent, folder, options);
      assert.equal(dirname(path), folder);
      assert.doesNotMatch(basename(path), /^[.-]|[\p{Cc}\u202e\\]/u);
      saved.set(path, content);
    }
  }
  assert.equal(readdirSync(folder).length, 20);
  for (const [path, content] of saved) assert.equal(readFileSync(path, "utf8"), content);

  symlinkSync(world.path("up"), world.path("downloads", "link.txt"));
  const empty = await alice.attachments.send(group, new Uint8Array(), { name: "link.txt" });
  const path = await alice.attachments.save(empty, folder);
  assert.deepEqual([basename(path), readFileSync(path).length], ["link (1).txt", 0]);
  assert.equal(existsSync(world.path("up")), false);

  const site = (): Promise<string> =>
    alice.attachments.save(empty, folder, { name: "site.tar.gz" });
  await site();
  assert.equal(basename(await site()), "site (1).tar.gz");
});

scenario("a transfer that fails sends nothing and saves nothing", async (world) => {
  const alice = await world.user("alice");
  const { group } = await alice.groups.create("Notes");
  const bytes = randomBytes(2 << 20);
  await assert.rejects(alice.attachments.send(group, world.path("none")), { code: "ENOENT" });
  await refused(alice.attachments.send(group, world.folder), Reason.INVALID);
  await refused(alice.attachments.send("0".repeat(group.length), bytes), Reason.UNKNOWN_GROUP);
  const onProgress = (): never => {
    throw new RangeError("enough");
  };
  await thrown(alice.attachments.send(group, bytes, { onProgress }), RangeError);
  assert.deepEqual(await all(alice.messages.history(group)), []);

  const plain = await alice.messages.send(group, "no file");
  await refused(alice.attachments.save(plain, world.path("out")), Reason.INVALID);
  const bob = await world.user("bob");
  await alice.groups.add(group, ["bob"]);
  const sent = await alice.attachments.send(group, bytes);
  await bob.sync();
  await thrown(bob.attachments.save(sent, world.path("out"), { onProgress }), RangeError);
  assert.deepEqual(readdirSync(world.path("out")), []);
});
