/** The profile, the devices, and the history as a whole. */

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import type { Page } from "playwright-core";

import { choose, listed, message } from "../scene.js";
import { type Answers, PHONE, answer, hear, press, say, shoot, submit } from "../stage.js";
import { alice, bob, downloaded, found, gone, realm, scan, scene, toList } from "./cast.js";

const PASSPHRASE = " with spaces ";

async function fromMenu(page: Page, action: string, fields?: Answers): Promise<void> {
  await press(page, "This account");
  await (fields ? submit(page, action, fields) : press(page, action));
}

test("a device is linked by its QR code, named and revoked", async () => {
  await found("Mine");
  await say(alice, "worth keeping");
  await hear(bob, "worth keeping");
  const tablet = await scene.visitAs("tablet", { viewport: PHONE });
  await fromMenu(alice, "Devices");
  await answer(alice);
  await press(tablet, "Link this device");
  await shoot(tablet, "phone-gate");
  await scan(tablet, alice);
  await press(tablet, "Link");
  assert.equal(
    await tablet.locator(".safety").innerText(),
    await alice.locator(".safety").innerText(),
  );
  for (const page of [tablet, alice]) await press(page, "It is the same");
  await alice.getByText("The device is linked.").waitFor();
  await toList(tablet);
  await choose(tablet, "Mine");
  await hear(tablet, "worth keeping");

  await toList(tablet);
  await fromMenu(tablet, "Devices");
  await tablet.getByLabel("Recovery phrase").waitFor();
  await fromMenu(alice, "Devices");
  await alice
    .locator("dialog li", { hasText: "Since" })
    .getByLabel(/^Rename/)
    .click();
  await answer(alice, { "own devices": "Kitchen <tablet>" });
  await tablet.getByText("Kitchen <tablet>").waitFor();
  await shoot(tablet, "phone-devices");
  await press(alice, "Revoke Kitchen <tablet>");
  await answer(alice);
  await alice.getByText("This device").waitFor();
  assert.equal(await alice.locator("dialog li").count(), 1);
  await tablet.close();
});

test("a display name and an avatar reach the others, who still see the account's name", async () => {
  await fromMenu(alice, "Profile", {
    "Display name": "Alice <Liddell>",
    Picture: "test/photos/photo.jpg",
  });
  await alice.locator("footer", { hasText: "Alice <Liddell>" }).locator("canvas").waitFor();
  const said = message(bob, "worth keeping");
  await said.getByText("Alice <Liddell>").waitFor();
  // The photo was red on the left, before it was turned.
  const [red = 0, , blue = 0] = await said
    .locator("canvas")
    .evaluate((it: HTMLCanvasElement) =>
      Array.from(it.getContext("2d")?.getImageData(it.width - 9, 9, 1, 1).data ?? []),
    );
  assert.ok(red > 200 && blue < 50, `${String(red)} ${String(blue)}`);
  await press(bob, "Details");
  await bob
    .locator(".details li", { hasText: "Alice <Liddell>" })
    .getByText(/@.alice/)
    .waitFor();

  await toList(bob);
  await fromMenu(bob, "Profile", { "Display name": "carol" });
  await alice.getByRole("list", { name: "Members" }).getByText("carol (@bob)").waitFor();
  await fromMenu(alice, "Profile", { "Remove the present": true });
  await gone(said.locator("canvas"));
});

test("a backup brings the history to a recovered device, and an export is readable", async () => {
  const exported = await downloaded(alice, async () => {
    await press(alice, "More");
    await submit(alice, "Export");
  });
  const text = JSON.stringify(JSON.parse(await readFile(exported, "utf8")));
  assert.ok(text.includes("worth keeping") && !text.includes("line 7"));

  const twice = { Passphrase: PASSPHRASE, "The same again": PASSPHRASE };
  const archive = await downloaded(alice, () => fromMenu(alice, "Back up", twice));
  await fromMenu(alice, "Recovery phrase");
  await answer(alice);
  const phrase = await alice.locator(".secret").innerText();

  const recovered = await scene.visitAs("recovered");
  await press(recovered, "Recover");
  for (const [label, text] of Object.entries({ Name: "alice", Invite: realm.invite, phrase })) {
    await recovered.getByLabel(label).fill(text);
  }
  await press(recovered, "Recover the account");
  await fromMenu(recovered, "Restore a backup");
  await answer(recovered, { "Backup file": archive, Passphrase: PASSPHRASE.trim() });
  await recovered
    .getByRole("dialog")
    .getByRole("alert")
    .getByText(/passphrase/)
    .waitFor();
  await answer(recovered, { Passphrase: PASSPHRASE });
  await recovered.getByText(/^Restored [1-9]\d+ messages/).waitFor();
  await listed(recovered, "worth keeping").click();
  await hear(recovered, "worth keeping");
  await recovered.close();
});

test("the time for which messages are kept is set, and shown again", async () => {
  await fromMenu(alice, "Keep messages", { "On this device": "30 days" });
  await alice.reload();
  await fromMenu(alice, "Keep messages");
  assert.equal(await alice.getByLabel("On this device").inputValue(), String(30 * 86_400));
});
