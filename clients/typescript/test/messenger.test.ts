import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";

import { Reason, RefusedError } from "sheaf-client";
import { openAdmin } from "sheaf-client/admin";

import { all, next, refused, scenario, thrown, until } from "./world.js";

const GIF = Buffer.from("R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAkQBADs=", "base64");

scenario("a joiner by link gets profiles and state, and can report", async (world) => {
  const [alice, bob] = await Promise.all([world.user("alice"), world.user("bob")]);
  const profile = await alice.account.updateProfile({ displayName: "Alice Adams", avatar: GIF });
  await alice.account.nameDevice("desk");
  assert.equal((await alice.account.devices())[0]?.name, "desk");
  await alice.account.setState({ theme: Uint8Array.of(1) });
  assert.equal((await alice.account.state()).theme?.[0], 1);
  const { group } = await alice.groups.create("Climbing");
  const state = { grade: Uint8Array.of(6) };
  await alice.groups.update(group, { image: GIF, state, sharesHistory: true });
  const link = await alice.inviteLinks.create(group, {
    uses: 2,
    expiresAfter: 600,
    needsApproval: true,
  });
  assert.equal((await alice.inviteLinks.list(group))[0]?.usesLeft, 2);

  assert.equal((await bob.inviteLinks.join(link.url)).group, group);
  await until(async () => (await alice.inviteLinks.requests(group))[0]?.name === "bob");
  await alice.inviteLinks.answer(group, "bob", true);
  await next(bob.events(), "joined");
  await until(async () => {
    const { image, members } = await bob.groups.get(group);
    return image !== undefined && members[0]?.avatar === profile.avatar;
  });
  const seen = await bob.groups.get(group);
  assert.deepEqual(
    [seen.members[0]?.displayName, seen.state.grade?.[0], seen.sharesHistory],
    ["Alice Adams", 6, true],
  );
  assert.deepEqual([...(await bob.image(seen.image ?? "")).data], [...GIF]);
  assert.equal((await alice.account.updateProfile({ avatar: null })).avatar, undefined);
  await alice.inviteLinks.revoke(group, link.id);
  assert.deepEqual(await alice.inviteLinks.list(group), []);

  const rude = await alice.messages.send(group, "Rude words");
  await bob.sync();
  await bob.messages.report(rude, "unkind");
  const [report] = (await openAdmin(world.path("relay")).listReports({})).reports;
  assert.deepEqual(
    [report?.sender, report?.text, report?.reason],
    ["alice", "Rude words", "unkind"],
  );
});

scenario("the history is searched, saved, restored and erased", async (world) => {
  const alice = await world.user("alice");
  const found = async (group?: string): Promise<string[]> =>
    (await alice.messages.search("GIPFEL", { group })).messages.map((it) => it.id);
  const [{ group }, other] = [
    await alice.groups.create("Notes"),
    await alice.groups.create("Other"),
  ];
  const note = await alice.attachments.send(group, new Uint8Array(600_000), { text: "Vom Gipfel" });
  const copy = await alice.messages.forward(note, other.group);
  assert.deepEqual([await found(), await found(group)], [[copy.id, note.id], [note.id]]);
  const exported = readFileSync(await alice.history.saveExport(world.folder, { group }), "utf8");
  assert.match(JSON.stringify(JSON.parse(exported)), /Vom Gipfel/);
  const archive = await alice.history.saveBackup(world.folder, "long enough");
  const small = new Blob([
    Uint8Array.from(
      Buffer.concat(await all(alice.history.backUp("long enough", { withoutFiles: true }))),
    ),
  ]);
  assert.ok(statSync(archive).size > 600_000 && small.size < 600_000);

  const [fresh, recoveryPhrase] = [await world.open("new"), await alice.account.recoveryPhrase()];
  await fresh.account.register("alice", world.invite, { recoveryPhrase });
  await thrown(fresh.history.restore(small, "wrong"), RefusedError);
  assert.equal((await fresh.history.restore(archive, "long enough")).messages, 2n);
  assert.equal((await fresh.messages.get(note)).text, "Vom Gipfel");

  await alice.history.deleteForMe(group, [note.id]);
  assert.deepEqual(await found(), [copy.id]);
  await alice.history.clear(other.group);
  assert.deepEqual(await found(), []);
  await alice.history.setRetention(3_600);
  assert.equal((await alice.status()).retention, 3_600n);
  await refused(alice.history.forget(group), Reason.INVALID);
});
