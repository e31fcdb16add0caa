/** What is written in the page arrives once, and where it was meant to go. */

import assert from "node:assert/strict";
import { test } from "node:test";

import type { Route } from "playwright-core";

import { until } from "./realm.js";
import {
  Scene,
  burst,
  choose,
  composer,
  isOpen,
  kept,
  listed,
  message,
  numbered,
} from "./scene.js";
import { hear, press, say, shoot, submit, texts } from "./stage.js";

test("messages show at once, and outlast a reload", async (t) => {
  const scene = await Scene.open(t);
  const page = await scene.visit();
  // Equal texts must not be taken for one message.
  const said = [...numbered(17), "ok", "ok", "ok"];
  await page.route("**/SendMessage", () => undefined);
  await burst(page, said);
  await page.getByText("Waiting").nth(19).waitFor();
  assert.deepEqual(await texts(page), said);
  await page.route(
    "**/GetStatus",
    async (route) => {
      await page.unroute("**/SendMessage");
      await route.fallback();
    },
    { times: 1 },
  );
  await page.reload();
  await scene.arrived("bob", "Team", said);
  await until(async () => assert.deepEqual(await texts(page), said));
  await until(async () => assert.doesNotMatch(await kept(page), /line|"ok/));
});

test("what is sent while the relay is paused waits in the daemon, and needs no tab", async (t) => {
  const scene = await Scene.open(t);
  const page = await scene.visit();
  scene.realm.pauseRelay();
  const said = ["typed key by key", ...numbered(8), "ok", "ok"];
  await composer(page).pressSequentially("typed key by key\n");
  await burst(page, said.slice(1));
  await page.locator(".message:not(.unsent)").getByText("Waiting").nth(10).waitFor();
  await until(async () => assert.deepEqual(await texts(page), said));
  await page.close();
  scene.realm.resumeRelay();
  await scene.arrived("bob", "Team", said);
});

test("messages and the draft outlast the daemon and its token, and go out once", async (t) => {
  const scene = await Scene.open(t);
  const page = await scene.visit();
  // The daemon gets the first message, and the page learns nothing of that.
  await page.route("**/GetMessage", (route) => route.abort());
  const stopped = new Promise<void>((resolve, reject) => {
    page
      .route(
        "**/SendMessage",
        async (route) => {
          await route.fetch();
          await scene.stopDaemon();
          await route.abort();
          resolve();
        },
        { times: 1 },
      )
      .then(() => say(page, "arrived"))
      .catch(reject);
  });
  await stopped;
  await say(page, "waited");
  await composer(page).fill("a draft");
  await page.getByRole("status").getByText("The daemon does not answer.").waitFor();
  await message(page, "waited").getByText("Waiting").waitFor();
  assert.equal(await page.getByRole("button", { name: "Edit" }).count(), 0);
  await shoot(page, "unsent");

  await page.unroute("**/GetMessage");
  await scene.startDaemon();
  await page.getByLabel("Token").waitFor();
  await page.goto(await scene.link());
  await scene.arrived("bob", "Team", ["arrived", "waited"]);
  assert.equal(await composer(page).inputValue(), "a draft");
  await until(async () => assert.deepEqual(await texts(page), ["arrived", "waited"]));
});

test("a reload and Back keep to the conversations that were chosen", async (t) => {
  const scene = await Scene.open(t);
  const page = await scene.visit();
  await submit(page, "New direct chat", { Name: "bob" });
  await isOpen(page, "bob");
  await scene.send("bob", "Team", "news");
  await page.locator(".conversation").first().getByText("Team").waitFor();
  await page.reload();
  await say(page, "private");
  await scene.arrived("bob", "@alice", ["private"]);
  await page.goBack();
  await isOpen(page, "Team");
  await page.goForward();
  await isOpen(page, "bob");
});

test("a draft keeps its quote, until the original is deleted or disappears", async (t) => {
  const scene = await Scene.open(t);
  const page = await scene.visit();
  const quote = page.locator(".composer blockquote");
  await submit(page, "New group", { Title: "Notes" });
  await isOpen(page, "Notes");
  await choose(page, "Team");
  const id = await scene.send("bob", "Team", "regretted");
  await press(message(page, "regretted"), "Reply");
  await composer(page).fill("an answer");
  await choose(page, "Notes");
  assert.equal(await quote.count(), 0);
  await choose(page, "Team");
  await quote.getByText("regretted").waitFor();
  assert.doesNotMatch(await kept(page), /regretted/);
  await scene.realm.sheaf("bob", "delete", "Team", id);
  await quote.waitFor({ state: "detached" });
  assert.equal(await composer(page).inputValue(), "an answer");

  // The page clicks by itself, so that it cannot be too late.
  await page.evaluate(() => {
    const observer = new MutationObserver(() => {
      const quoted = document.querySelector(".composer blockquote")?.textContent;
      if (quoted) document.body.dataset.quoted = quoted;
      else document.querySelector<HTMLElement>("[aria-label=Reply]")?.click();
    });
    observer.observe(document.body, { childList: true, subtree: true });
  });
  await scene.realm.sheaf("alice", "group", "set", "Team", "--disappear", "2s");
  await until(async () => {
    if (await page.locator("[data-quoted*=fleeting]").count()) return;
    await scene.send("bob", "Team", "fleeting");
    assert.fail("nothing is quoted yet");
  });
  await until(async () => assert.doesNotMatch(await page.locator(".chat").innerText(), /fleeting/));
});

test("asking again for a group founds one, and the notice ends with the outage", async (t) => {
  const scene = await Scene.open(t, { timeout: 1 });
  const page = await scene.visit();
  const fields = { Title: "Trip", People: "bob" };
  scene.realm.pauseRelay();
  await press(page, "New group");
  for (const [label, text] of Object.entries(fields)) await page.getByLabel(label).fill(text);
  // The user gives up before the answer comes.
  const giveUp = (route: Route): Promise<void> => press(page, "Close").then(() => route.fallback());
  await page.route("**/CreateGroup", giveUp, { times: 1 });
  const answered = page.waitForResponse("**/CreateGroup");
  await press(page, "Create");
  await (await answered).finished();
  await listed(page, "Trip").waitFor();
  assert.equal(await page.locator(".chat h2").innerText(), "Team", "a late answer opens nothing");
  await submit(page, "New group", fields);
  await isOpen(page, "Trip");
  await page
    .getByRole("alert")
    .getByText(/^Queued/)
    .waitFor();
  assert.equal(await listed(page, "Trip").count(), 1);

  scene.realm.resumeRelay();
  await page.getByRole("alert").waitFor({ state: "detached" });
  await say(page, "hello");
  await scene.arrived("bob", "Trip", ["hello"]);
  await message(page, "hello").getByText("Waiting").waitFor({ state: "detached" });
  await hear(page, "hello");
  await submit(page, "New group", fields);
  await listed(page, "Trip").nth(1).waitFor();
});
