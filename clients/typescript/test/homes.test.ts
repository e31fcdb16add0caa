import assert from "node:assert/strict";

import { ClosedError, Reason } from "sheaf-client";

import { all, refused, scenario, texts, thrown } from "./world.js";

scenario("further homes share a daemon, keep their own order and outlive it", async (world) => {
  const own = await world.open("own", { homes: world.path("homes") });
  const [alice, bob] = [own.home("alice"), own.home("bob", { passphrase: "bob's own" })];
  await alice.account.register("alice", world.invite);
  await bob.account.register("bob", world.invite);
  const { group } = await alice.groups.direct("bob");
  const file = await alice.attachments.send(group, Uint8Array.of(7));
  await bob.sync();
  assert.deepEqual([...Buffer.concat(await all(bob.attachments.read(file)))], [7]);
  assert.equal((await own.status()).profile, undefined);

  const numbered = (name: string): string[] =>
    Array.from({ length: 10 }, (_, n) => `${name} ${String(n)}`);
  const send = (name: string): Promise<unknown>[] =>
    numbered(name).map((it) => own.home(name).messages.send(group, it));
  await Promise.all(["alice", "bob"].flatMap(send));
  const said = (await texts(alice, group)).reverse();
  for (const name of ["alice", "bob"]) {
    assert.deepEqual(
      said.filter((it) => it.startsWith(name)),
      numbered(name),
    );
  }

  // A reader that stalls with more than the connection's window unread holds up no other home.
  await bob.events({ fromNow: true }).next();
  for (let n = 0; n < 8; n++) await alice.messages.send(group, "x".repeat(200_000));
  await bob.sync();

  await alice.close();
  // That must not become the passphrase of the next daemon.
  await bob.account.setPassphrase("another");
  world.signal("own", "SIGKILL");
  assert.equal((await alice.status()).profile?.name, "alice");
  await refused(bob.status(), Reason.PASSPHRASE);
  assert.equal((await bob.account.register("bob", world.invite)).name, "bob");

  for (const name of ["", "../own", "zoë", "a\nb", undefined as never]) {
    await refused(
      Promise.resolve().then(() => own.home(name).status()),
      Reason.INVALID,
    );
  }
  await own.close();
  await thrown(alice.status(), ClosedError);
});
