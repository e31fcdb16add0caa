/** Alice at a desk and bob on a phone, each with a daemon and its page, and carol on the command line. */

import assert from "node:assert/strict";
import { after, afterEach } from "node:test";

import type { Locator, Page } from "playwright-core";

import { Scene, choose, message } from "../scene.js";
import { PHONE, press } from "../stage.js";

export const MOST_FILE_BYTES = 20_000_000;

export const scene = await Scene.open(
  { after },
  { relay: ["--limits-blob-bytes", String(MOST_FILE_BYTES)] },
);
export const { realm } = scene;
export const [alice, bob] = await Promise.all([
  scene.visit({ permissions: ["clipboard-read", "clipboard-write"] }),
  scene.visitAs("bob", { viewport: PHONE, hasTouch: true, isMobile: true }),
  scene.register("carol"),
]);

// So that one failure does not bring down the tests after it.
afterEach(async () => {
  for (const page of [alice, bob]) {
    await page.evaluate(() => {
      document.querySelector("dialog")?.close();
      document.querySelector<HTMLElement>(".toast button")?.click();
    });
  }
});

/** Founds a group of all three, and opens it in both pages. */
export async function found(title: string): Promise<void> {
  await realm.sheaf("alice", "group", "create", title, "bob", "carol");
  await realm.sheaf("bob", "sync");
  await Promise.all(["bob", "carol"].map((it) => realm.sheaf(it, "group", "accept", title)));
  await Promise.all([choose(alice, title), open(bob, title)]);
}

/** Opens a conversation on a phone. */
export async function open(phone: Page, title: string): Promise<void> {
  await toList(phone);
  await choose(phone, title);
}

export async function toList(phone: Page): Promise<void> {
  await phone.locator(".app").waitFor();
  if (await phone.locator(".details").isVisible()) await press(phone, "Back to chat");
  if (!(await phone.locator(".sidebar").isVisible())) await press(phone, "Conversations");
}

/** Opens a message's menu. */
export function actions(page: Page, text: string): Promise<void> {
  return press(message(page, text), "Actions");
}

export function gone(element: Locator): Promise<void> {
  return element.waitFor({ state: "detached" });
}

/** Whether all of a row is within the part of the history that is shown. */
export async function isInView(row: Locator): Promise<boolean> {
  const [own, history] = [
    await row.boundingBox(),
    await row.page().locator(".history").boundingBox(),
  ];
  assert.ok(own && history);
  return own.y >= history.y && own.y + own.height <= history.y + history.height;
}

/** Gives the path of the file that an action has the page save. */
export async function downloaded(page: Page, action: () => Promise<void>): Promise<string> {
  const [download] = await Promise.all([page.waitForEvent("download"), action()]);
  return download.path();
}

/** Gives a page a camera that sees the QR code on another page, and scans with it. */
export async function scan(page: Page, other: Page): Promise<void> {
  const picture = Array.from(await other.getByRole("img", { name: "QR code" }).screenshot());
  await page.evaluate(async (picture) => {
    const seen = await createImageBitmap(new Blob([Uint8Array.from(picture)]));
    navigator.mediaDevices.getUserMedia = () => {
      const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 480 });
      const stream = canvas.captureStream();
      setInterval(() => canvas.getContext("2d")?.drawImage(seen, 110, 30, 420, 420), 100);
      return Promise.resolve(stream);
    };
  }, picture);
  await press(page, "Scan a QR code");
  await page.waitForFunction(() => document.querySelector<HTMLInputElement>("[name=link]")?.value);
}
