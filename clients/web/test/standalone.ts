/** Using the web chat that needs no daemon, in either browser. */

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { resolve } from "node:path";

import type { Browser, Page } from "puppeteer-core";

import { type Realm, until } from "./realm.js";
import { DESKTOP } from "./stage.js";

const PHOTO = resolve("test/photos/photo.jpg");

/** Alice has her page open at her direct conversation with bob, who has written "Hello". */
export async function useFeatures(realm: Realm, browser: Browser, page: Page): Promise<void> {
  await page.setViewport(DESKTOP);
  await upload(page, ".composer", PHOTO);
  await page.waitForSelector(".tray canvas");
  await say(page, "textarea", "a photo");
  await page.waitForSelector(".preview canvas[width='64']");
  await until(async () => assert.equal((await realm.texts("bob", "@alice")).at(-1), "a photo"));
  const [sent] = await realm.sheaf("bob", "history", "@alice", "-n", "1");
  await realm.sheaf("bob", "save", "@alice", String(sent?.id), realm.path("photo.jpg"));
  const photo = await readFile(realm.path("photo.jpg"));
  assert.deepEqual([photo.includes("Exif"), photo.includes("Hideout")], [true, false]);

  await say(page, "[aria-label=Search]", "YOURSELF");
  await page.locator(".hit").click();
  await see(page, "Hello yourself", ".marked ");
  await page.locator('[aria-label="End the search"]').click();

  await fromMenu(page, "Profile");
  await upload(page, "dialog", PHOTO);
  await say(page, "[name=name]", "Alice Liddell");
  await page.waitForSelector("footer canvas");
  await until(async () => {
    await realm.sheaf("bob", "sync");
    const [profile] = await realm.sheaf("bob", "profile", "show", "alice");
    assert.deepEqual([profile?.display_name, typeof profile?.avatar], ["Alice Liddell", "string"]);
  });

  await page.locator('[aria-label="New group"]').click();
  await say(page, "[name=title]", "Open house");
  await press(page, "Invite links");
  await press(page, "Make a link");
  await realm.sheaf("bob", "join", await textOf(page, ".secret"), "--wait", "60s");
  await see(page, "joined by a link", ".history ");
  await closeDialog(page);

  await restoreElsewhere(realm, browser, page);
}

async function restoreElsewhere(realm: Realm, browser: Browser, page: Page): Promise<void> {
  await fromMenu(page, "Recovery phrase");
  await press(page, "Show the recovery phrase");
  const phrase = await textOf(page, ".secret");
  await closeDialog(page);
  // Puppeteer cannot take a download from Firefox.
  const saved = await page.evaluateHandle(() => {
    const blobs: Blob[] = [];
    URL.createObjectURL = (blob: Blob) => `blob:${String(blobs.push(blob))}`;
    HTMLAnchorElement.prototype.click = () => undefined;
    return blobs;
  });
  await fromMenu(page, "Back up");
  await page.locator("[name=passphrase]").fill("a passphrase");
  await say(page, "[name=again]", "a passphrase");
  await page.waitForSelector("dialog", { hidden: true });
  const archive = await saved.evaluate(async (blobs) => [
    ...new Uint8Array(await new Blob(blobs).arrayBuffer()),
  ]);
  await writeFile(realm.path("backup"), Buffer.from(archive));

  const elsewhere = await browser.createBrowserContext();
  const other = await elsewhere.newPage();
  await other.goto(`${realm.url}/#invite=${realm.invite}`);
  await press(other, "Recover");
  await other.locator("[name=name]").fill("alice");
  await other.locator("[name=phrase]").fill(phrase);
  await press(other, "Recover the account");
  await fromMenu(other, "Restore a backup");
  await upload(other, "dialog", realm.path("backup"));
  await say(other, "[name=passphrase]", "a passphrase");
  await see(other, "Restored 5 messages");
  await press(other, "a photo");
  await see(other, "Hello yourself", ".text");
  await other.waitForSelector(".preview canvas");
  await elsewhere.close();
}

export async function fromMenu(page: Page, action: string): Promise<void> {
  await page.locator('[aria-label="This account"]').click();
  await press(page, action);
}

async function closeDialog(page: Page): Promise<void> {
  await page.locator("dialog [aria-label=Close]").click();
  await page.waitForSelector("dialog", { hidden: true });
}

async function upload(page: Page, within: string, path: string): Promise<void> {
  await (await page.waitForSelector(`${within} input[type=file]`))?.uploadFile(path);
}

/** Waits for the element that has this text, and presses it. */
export function press(page: Page, text: string): Promise<void> {
  return page.locator(`::-p-xpath(//button[contains(., "${text}")])`).click();
}

export async function textOf(page: Page, selector: string): Promise<string> {
  return page
    .locator(selector)
    .map((it) => it.textContent)
    .wait();
}

export async function see(page: Page, text: string, selector = ""): Promise<void> {
  await page.waitForSelector(`${selector}::-p-text(${JSON.stringify(text)})`);
}

export async function say(page: Page, field: string, text: string): Promise<void> {
  await page.locator(field).click();
  await page.keyboard.type(`${text}\n`);
}
