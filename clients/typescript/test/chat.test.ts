import assert from "node:assert/strict";

import { GroupStatus, MessageState, Reason, SkipReason } from "sheaf-client";

import { all, next, refused, scenario, texts, until } from "./world.js";

scenario("messages are answered, edited, reacted to, read and deleted", async (world) => {
  const { alice, bob, group } = await world.pair();
  const [hers, his] = [alice.events({ group }), bob.events({ group })];
  await until(async () => (await bob.status()).online);
  await next(his, "connection");
  await alice.messages.setTyping(group, true);
  assert.equal((await next(his, "typing")).name, "alice");

  const text = "Saturday?\r\n土曜日 🧗";
  const sent = await alice.messages.send(group, text);
  assert.equal(sent.queued, undefined);
  const got = await next(his, "message");
  assert.deepEqual([got.id, got.sender, got.own, got.text], [sent.id, "alice", false, text]);
  assert.equal((await bob.groups.get(group)).unread, 1n);

  await bob.messages.markRead(group, { upTo: got.id });
  assert.equal((await next(hers, "read")).by, "bob");
  assert.equal((await alice.messages.get(sent)).state, MessageState.READ);
  assert.equal((await bob.groups.get(group)).unread, 0n);

  await bob.messages.react(got, "👍");
  assert.equal((await next(hers, "reacted")).emoji, "👍");
  await bob.messages.react(got, "👍", { remove: true });
  assert.equal((await next(hers, "reacted")).removed, true);

  const custom = { contentType: "example.org/poll", data: Uint8Array.of(0, 255) };
  await bob.messages.send(group, "", { replyTo: got.id, custom });
  const reply = await next(hers, "message");
  assert.deepEqual([reply.replyTo, reply.custom?.contentType], [sent.id, custom.contentType]);
  assert.deepEqual([...(reply.custom?.data ?? [])], [0, 255]);

  await alice.messages.edit(sent, "Sunday?");
  assert.equal((await next(his, "edited")).message?.text, "Sunday?");
  await alice.messages.delete(sent);
  assert.equal((await next(his, "deleted")).message, sent.id);
});

scenario("history comes in pages, and stored events from a cursor", async (world) => {
  const { alice, bob, group } = await world.pair();
  for (const text of "abcde") await alice.messages.send(group, text);
  await bob.sync();
  const history = await all(bob.messages.history(group, { pageSize: 2 }));
  assert.equal(history.map((message) => message.text).join(""), "edcba");
  const older = await all(bob.messages.history(group, { before: history[2]?.position }));
  assert.deepEqual(older, history.slice(3));

  const events = await all(bob.events({ follow: false }));
  assert.equal(events.filter(({ kind }) => kind.case === "message").length, 5);
  const rest = await all(bob.events({ follow: false, after: events[1]?.cursor }));
  assert.deepEqual(rest, events.slice(2));
});

scenario("a group is run by its admins", async (world) => {
  const [{ alice, bob, group }, carol] = await Promise.all([world.pair(), world.user("carol")]);
  await refused(bob.groups.update(group, { title: "Mine" }), Reason.NOT_ADMIN);
  await alice.groups.update(group, { title: "Rock", description: "Weekends", disappearAfter: 600 });
  await alice.groups.setPolicy(group, { anyoneMayAdd: true });
  await alice.groups.nameHeir(group, "bob");
  assert.equal((await alice.groups.get(group)).heir, "bob");
  const look = await alice.messages.send(group, "look", { mentions: ["Bob"] });
  await alice.groups.setPreferences(group, { pinned: true });
  const [row] = (await alice.groups.conversations({ limit: 1 })).conversations;
  assert.deepEqual([row?.group?.pinned, row?.lastMessage?.mentions], [true, ["bob"]]);
  const { rows } = await alice.messages.timeline(group, { at: { around: look.id }, limit: 1 });
  assert.deepEqual(rows[0]?.kind.value, row?.lastMessage);
  await bob.sync();
  const { skipped } = await bob.groups.add(group, ["carol", "alice"]);
  assert.deepEqual(
    skipped.map(({ name, reason }) => [name, reason]),
    [["alice", SkipReason.ALREADY_MEMBER]],
  );
  await alice.groups.setAdmin(group, ["bob"], true);
  await bob.sync();
  const seen = await bob.groups.get((await bob.groups.find("rock")).id);
  assert.deepEqual([seen.description, seen.disappearAfter], ["Weekends", 600n]);
  const roles = Object.fromEntries(seen.members.map(({ name, admin }) => [name, admin]));
  assert.deepEqual(roles, { alice: true, bob: true, carol: false });

  const before = await bob.groups.exportSecret(group, "call");
  await bob.groups.rotateKeys(group);
  await alice.sync();
  const after = await bob.groups.exportSecret(group, "call");
  assert.deepEqual(await alice.groups.exportSecret(group, "call"), after);
  assert.notDeepEqual(after.secret, before.secret);

  await bob.groups.remove(group, ["carol"]);
  await bob.groups.leave(group);
  await carol.sync();
  assert.equal((await carol.groups.get(group)).status, GroupStatus.REMOVED);
  assert.equal((await bob.groups.get(group)).status, GroupStatus.LEFT);
});

scenario("invitations are requests, and contacts can be checked and blocked", async (world) => {
  const [alice, bob] = await Promise.all([world.user("alice"), world.user("bob")]);
  const { group } = await alice.groups.direct(" @Bob ");
  assert.equal((await alice.groups.direct("bob")).group, group);
  await alice.messages.send(group, "hello");
  assert.deepEqual(await texts(bob, group), ["hello"]);
  assert.equal((await bob.groups.find("@alice")).status, GroupStatus.REQUEST);

  const [[him], [her]] = await Promise.all([
    alice.contacts.list("bob"),
    bob.contacts.list("alice"),
  ]);
  assert.ok(him && her);
  assert.equal(him.safetyNumber, her.safetyNumber);
  await alice.contacts.trust(him);

  assert.equal((await bob.groups.list()).length, 1);
  await bob.groups.decline(group);
  assert.deepEqual(await bob.groups.list(), []);
  await bob.contacts.setBlocked("alice", true);
  assert.deepEqual(await bob.contacts.blocked(), ["alice"]);
  await bob.contacts.setBlocked("alice", false);
  assert.deepEqual(await bob.contacts.blocked(), []);
});

scenario("refusals carry their reason, and leave the client usable", async (world) => {
  const alice = await world.open("alice");
  await refused(alice.groups.list(), Reason.NOT_REGISTERED);
  await alice.account.register("alice", world.invite);
  const made = [await alice.groups.create("Twin"), await alice.groups.create("Twin")];
  const { candidates, message } = await refused(alice.groups.find("Twin"), Reason.AMBIGUOUS_GROUP);
  assert.match(message, /^2 groups fit "Twin"/);
  assert.deepEqual(new Set(candidates.map(({ id }) => id)), new Set(made.map((it) => it.group)));

  const group = made[0]?.group ?? "";
  await refused(alice.groups.direct("nobody"), Reason.UNKNOWN_ACCOUNT);
  await refused(alice.groups.add(group, "bob" as never), Reason.INVALID);
  await refused(alice.account.setPassphrase(undefined as never), Reason.INVALID);
  await refused(all(alice.events({ group: "no id" })), Reason.INVALID);
  await refused(all(alice.events({ after: -1n })), Reason.INVALID);
  await refused(alice.messages.send(group, "x".repeat(300 << 10)), Reason.LIMIT);
  await refused(alice.messages.send(group, "x".repeat(5 << 20)), Reason.LIMIT);
  assert.deepEqual(await texts(alice, group), []);

  world.signalRelay("SIGKILL");
  await refused(alice.sync({ maxSilenceMs: 100 }), Reason.OFFLINE);
  assert.equal((await alice.messages.send(group, "later")).queued?.reason, Reason.OFFLINE);
});

scenario("a reused key names what it was first used for", async (world) => {
  const [alice, keyed] = [await world.user("alice"), { idempotencyKey: "key" }];
  const { group } = await alice.groups.create("Notes", [], keyed);
  assert.equal((await alice.groups.create("Notes", [], keyed)).group, group);
  const { id } = await alice.messages.send(group, "yes", keyed);
  const error = await refused(alice.messages.send(group, "no", keyed), Reason.KEY_REUSED);
  assert.deepEqual([error.group, error.messageId], [group, id]);
});

scenario("trust can be withdrawn", async (world) => {
  const { alice, group } = await world.pair();
  for (const contact of await alice.contacts.list("bob")) await alice.contacts.distrust(contact);
  await refused(alice.messages.send(group, "hello"), Reason.UNTRUSTED);
});
