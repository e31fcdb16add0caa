/** How the page shows a conversation: to the eye, a finger, the keyboard and further tabs. */

import assert from "node:assert/strict";
import { test } from "node:test";

import type { Locator } from "playwright-core";

import { until } from "./realm.js";
import { Scene, burst, choose, composer, isOpen, message, numbered } from "./scene.js";
import { PHONE, hear, press, say, shoot, submit } from "./stage.js";

async function box(element: Locator): Promise<Record<"x" | "y" | "width" | "height", number>> {
  return (await element.boundingBox()) ?? assert.fail("it is not shown");
}

/** Where each of these words starts on the screen, from the left. */
function lefts(element: Locator, words: string[]): Promise<number[]> {
  return element.evaluate(({ firstChild: text }, words) => {
    return words.map((word) => {
      const [range, at] = [new Range(), text?.textContent?.indexOf(word) ?? -1];
      if (text) range.setStart(text, at);
      if (text) range.setEnd(text, at + word.length);
      return range.getBoundingClientRect().left;
    });
  }, words);
}

test("whoever has scrolled up keeps the place, gets a sign and sends no receipt", async (t) => {
  const scene = await Scene.open(t);
  const page = await scene.visit();
  await burst(page, numbered(110));
  await page.locator(".unsent").last().waitFor({ state: "detached" });
  await page.getByRole("button", { name: "Show earlier" }).waitFor();
  await scene.arrived("bob", "Team", numbered(110));
  await page.getByText("Waiting").last().waitFor({ state: "detached" });
  await page.locator(".history").evaluate((it) => it.scrollTo(0, 0));
  const top = message(page, await page.locator(".message .text").first().innerText());
  const place = async (): Promise<number> => Math.round((await box(top.locator(".text"))).y);
  const before = await place();

  let receipts = 0;
  page.on("request", (it) => (receipts += Number(it.url().endsWith("/MarkRead"))));
  await scene.send("bob", "Team", "unseen");
  await scene.send("bob", "Team", "also unseen");
  await page.getByRole("button", { name: "2 new messages" }).waitFor();
  assert.ok(Math.abs((await place()) - before) <= 1);
  await shoot(page, "scrolled");
  await press(page, "Show earlier");
  await hear(page, "line 0");
  assert.ok(Math.abs((await place()) - before) <= 1);
  assert.equal(receipts, 0);

  await press(page, "2 new messages");
  await until(async () => {
    await scene.realm.sheaf("bob", "sync");
    const [last] = await scene.realm.sheaf("bob", "history", "Team", "-n", "1");
    assert.deepEqual(last?.read_by, ["alice"]);
  });
  await page.locator(".news").waitFor({ state: "detached" });
});

test("a joiner sees the disappearing time, in words", async (t) => {
  const scene = await Scene.open(t);
  const bob = (...args: string[]): Promise<unknown> => scene.realm.sheaf("bob", "group", ...args);
  await bob("create", "Brief");
  await bob("set", "Brief", "--disappear", "7d");
  await bob("add", "Brief", "alice");
  const page = await scene.visit();
  await choose(page, "Brief");
  await page.getByText("New messages disappear after 1 week").waitFor();
  await bob("set", "Brief", "--disappear", "36h");
  await page.getByText("made messages disappear after 1 day 12 hours").waitFor();
  await page.getByText("New messages disappear after 1 day 12 hours").waitFor();
});

test("each line of a message has its own direction", async (t) => {
  const scene = await Scene.open(t);
  const page = await scene.visit();
  const [english, arabic] = ["Hello سلام there!", "مرحبا Sheaf بكم؟"];
  for (const text of [`${english}\n${arabic}`, `${arabic}\n${english}`]) {
    await scene.send("bob", "Team", text);
    const shown = page.locator(".message .text", { hasText: text });
    for (const order of [
      ["Hello", "سلام", "there", "!"],
      ["بكم", "Sheaf", "مرحبا"],
    ]) {
      const found = await lefts(shown, order);
      assert.deepEqual(
        found,
        found.toSorted((a, b) => a - b),
        order.join(),
      );
    }
  }
});

test("on a phone, no tool is invisible, and reactions leave the text its width", async (t) => {
  const scene = await Scene.open(t);
  const long = "A sentence that is long enough to need several lines on the screen of a phone.";
  const id = await scene.send("bob", "Team", long);
  await scene.send("alice", "Team", "mine");
  const page = await scene.visit({ viewport: PHONE, hasTouch: true, isMobile: true });
  const own = message(page, "mine");
  const { x, y, height } = await box(own.locator(".bubble"));
  await page.touchscreen.tap(x - 45, y + height / 2);
  await own.getByLabel("Actions").tap();
  assert.equal(await page.getByRole("dialog").count(), 0);
  const remove = own.getByRole("button", { name: "Delete" });
  assert.ok(await remove.evaluate((it) => it.checkVisibility({ opacityProperty: true })));

  for (const emoji of ["👍", "🎉", "❤️", "😂"])
    await scene.realm.sheaf("bob", "react", "Team", id, emoji);
  await page.locator(".reaction").nth(3).waitFor();
  const theirs = message(page, long);
  const [text, bubble] = [await box(theirs.locator(".text")), await box(theirs.locator(".bubble"))];
  assert.ok(text.width > 0.85 * bubble.width, JSON.stringify([text, bubble]));
  await shoot(page, "phone-tools");
  await remove.tap();
  await page.getByRole("dialog", { name: "Delete the message?" }).waitFor();
});

test("opening a conversation puts the focus in the composer", async (t) => {
  const scene = await Scene.open(t);
  const page = await scene.visit();
  const focused = composer(page).and(page.locator(":focus"));
  await submit(page, "New group", { Title: "Notes" });
  await isOpen(page, "Notes");
  await focused.waitFor();
  // The second time, it is open already.
  for (const text of ["one", "two"]) {
    await choose(page, "Team");
    await focused.waitFor();
    await page.keyboard.type(`${text}\n`);
  }
  await scene.arrived("bob", "Team", ["one", "two"]);
});

test("seven tabs work, also once the one that reads the events is closed", async (t) => {
  const scene = await Scene.open(t);
  const first = await scene.visit();
  const tabs = [first];
  while (tabs.length < 7) {
    const tab = await first.context().newPage();
    await tab.goto(first.url());
    await composer(tab).waitFor();
    tabs.push(tab);
  }
  await say(first, "to all");
  for (const tab of tabs) await hear(tab, "to all");
  await tabs.pop()?.close();
  await scene.send("bob", "Team", "to the rest");
  for (const tab of tabs) await hear(tab, "to the rest");
  await scene.stopDaemon();
  for (const tab of tabs) await tab.getByRole("status").getByText("does not answer").waitFor();
});
