/** The calls of `sheaf-load calls`, for Node.js and for a page. Its driver.rs describes the lines. */

import type { Client } from "sheaf-client";

const PAGE = 50;
const FILE = new Uint8Array(1 << 20);
const LABEL = "bench";

type Call = (client: Client, first: string, second: string, third: string) => Promise<unknown>;

/** Adds up the sizes of the items, until the sum reaches `limit`. */
async function sum<T>(
  items: AsyncIterable<T>,
  size: (item: T) => number,
  limit = Infinity,
): Promise<number> {
  let total = 0;
  for await (const item of items) if ((total += size(item)) >= limit) break;
  return total;
}

const CALLS: Record<string, Call | undefined> = {
  "get-status": async (it) => (await it.status()).cursor,
  sync: (it) => it.sync(),
  "list-groups": (it) => it.groups.list(),
  "resolve-group": async (it, title) => (await it.groups.find(title)).id,
  "get-group": (it, group) => it.groups.get(group),
  "list-messages": (it, group) => sum(it.messages.history(group), () => 1, PAGE),
  "send-message": async (it, group, text) => (await it.messages.send(group, text)).id,
  "edit-message": (it, group, id, text) => it.messages.edit({ group, id }, text),
  "get-message": async (it, group, id) => (await it.messages.get({ group, id })).text,
  react: (it, group, id, emoji) => it.messages.react({ group, id }, emoji),
  "mark-read": (it, group) => it.messages.markRead(group),
  "set-typing": (it, group) => it.messages.setTyping(group, true),
  "delete-message": (it, group, id) => it.messages.delete({ group, id }),
  "send-attachment": async (it, group) =>
    (await it.attachments.send(group, FILE, { name: LABEL })).id,
  "read-attachment": (it, group, id) =>
    sum(it.attachments.read({ group, id }), (piece) => piece.length),
  "update-group": (it, group, description) => it.groups.update(group, { description }),
  "add-members": (it, group, name) => it.groups.add(group, [name]),
  "set-admin": (it, group, name) => it.groups.setAdmin(group, [name], true),
  "remove-members": (it, group, name) => it.groups.remove(group, [name]),
  "set-policy": (it, group, anyone) =>
    it.groups.setPolicy(group, { anyoneMayAdd: anyone === "true" }),
  "rotate-keys": (it, group) => it.groups.rotateKeys(group),
  "export-secret": (it, group) => it.groups.exportSecret(group, LABEL),
  "create-group": async (it, title, name) => (await it.groups.create(title, [name])).group,
  "leave-group": (it, group) => it.groups.leave(group),
  "open-direct": (it, name) => it.groups.direct(name),
  "accept-group": (it, group) => it.groups.accept(group),
  "decline-group": (it, group) => it.groups.decline(group),
  "read-events": (it, after) =>
    sum(it.events({ reader: LABEL, after: BigInt(after), follow: false }), () => 1),
  "advance-reader": (it, cursor) => it.readers.advance(LABEL, BigInt(cursor)),
  "list-readers": (it) => it.readers.list(),
  "forget-reader": (it) => it.readers.forget(LABEL),
  "list-contacts": async (it, name) => (await it.contacts.list(name))[0]?.account,
  "distrust-contact": (it, name, account) => it.contacts.distrust({ name, account }),
  "trust-contact": (it, name, account) => it.contacts.trust({ name, account }),
  "set-blocked": (it, name, blocked) => it.contacts.setBlocked(name, blocked === "true"),
  "list-blocked": (it) => it.contacts.blocked(),
  "list-devices": (it) => it.account.devices(),
  "set-push-token": (it) => it.account.setPushToken(undefined),
  "get-recovery-phrase": async (it) => [await it.account.recoveryPhrase()],
};

/** The line for work that began at `start`. */
export function report(start: number, result?: unknown): string {
  const micros = Math.round((performance.now() - start) * 1000);
  const isPlain = ["string", "number", "bigint"].includes(typeof result);
  return `${String(micros)}\t${isPlain ? String(result) : ""}`;
}

export async function answer(client: Client, line: string): Promise<string> {
  const [name = "", first = "", second = "", third = ""] = line.split("\t");
  const call = CALLS[name];
  if (!call) throw new Error(`there is no call ${name}`);
  return report(performance.now(), await call(client, first, second, third));
}
