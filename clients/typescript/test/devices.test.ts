import assert from "node:assert/strict";
import { once } from "node:events";

import { type Client, type LinkOptions, type Profile, Reason } from "sheaf-client";

import { refused, scenario, texts, thrown, until } from "./world.js";

/** Starts both sides of a link. */
async function link(
  [old, confirmOld]: [Client, LinkOptions["confirm"]],
  [fresh, confirmFresh]: [Client, LinkOptions["confirm"]],
): Promise<{ offered: Promise<string>; joined: Promise<Profile> }> {
  return new Promise((resolve, reject) => {
    const offered = old.account.offerLink({
      confirm: confirmOld,
      onLink(text) {
        resolve({ offered, joined: fresh.account.joinLink(text, { confirm: confirmFresh }) });
      },
    });
    offered.catch(reject);
  });
}

scenario("a linked device gets the history, and can be revoked", async (world) => {
  const [{ alice, group }, laptop] = await Promise.all([world.pair(), world.open("laptop")]);
  await alice.messages.send(group, "before the link");
  const codes: string[] = [];
  const confirm = (code: string): boolean => codes.push(code) > 0;
  const { offered, joined } = await link([alice, confirm], [laptop, confirm]);
  const [device, profile] = await Promise.all([offered, joined]);
  assert.deepEqual([profile.name, profile.device], ["alice", device]);
  assert.deepEqual(codes, [codes[0], codes[0]]);
  await until(async () => (await laptop.groups.list()).length > 0);
  assert.deepEqual(await texts(laptop, group), ["before the link"]);

  assert.equal((await alice.account.devices()).length, 2);
  await alice.account.revokeDevice(device);
  assert.equal((await alice.account.devices()).length, 1);
  await refused(laptop.sync(), Reason.REVOKED);
});

scenario("a link ends on both sides when one says no or fails", async (world) => {
  const [alice, laptop] = await Promise.all([world.user("alice"), world.open("laptop")]);
  let dismissed = false;
  const undecided = (_: string, signal: AbortSignal): Promise<boolean> =>
    once(signal, "abort").then(() => (dismissed = true));
  const ignored = await link([alice, undecided], [laptop, () => false]);
  const replaced = refused(ignored.offered, Reason.LINK);
  await refused(ignored.joined, Reason.LINK);

  const denied = await link([alice, () => true], [laptop, () => false]);
  await Promise.all([refused(denied.offered, Reason.LINK), refused(denied.joined, Reason.LINK)]);
  await replaced;
  assert.ok(dismissed);

  const broken = (): Promise<boolean> => Promise.reject(new RangeError("no screen"));
  const failed = await link([alice, broken], [laptop, () => true]);
  await Promise.all([thrown(failed.offered, RangeError), refused(failed.joined, Reason.LINK)]);
  assert.equal((await laptop.status()).profile, undefined);
});

scenario("the recovery phrase makes a further device", async (world) => {
  const [alice, spare] = await Promise.all([world.user("alice"), world.open("spare")]);
  const recoveryPhrase = await alice.account.recoveryPhrase();
  await alice.account.forgetRecoveryPhrase();
  assert.equal(await alice.account.recoveryPhrase(), undefined);
  const { account, device } = await spare.account.register("alice", world.invite, {
    recoveryPhrase,
  });
  assert.equal(account, (await alice.status()).profile?.account);
  await refused(alice.account.revokeDevice(device), Reason.NEEDS_PHRASE);
  await alice.account.revokeDevice(device, { recoveryPhrase });
  await alice.account.setPushToken("fcm:1");
  const replaced = await alice.account.replaceKey([], { recoveryPhrase });
  await refused(alice.account.delete("alice", { recoveryPhrase }), Reason.INVALID);
  await alice.account.delete("alice", { recoveryPhrase: replaced });
  await refused(alice.account.setPushToken(undefined), Reason.DELETED);
});
