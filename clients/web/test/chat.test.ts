/** The page in Chromium, on real daemons. The tests of the demo share it, and run in order. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";

import type { Page } from "playwright-core";

import { PHONE, Stage, hear, press, program, say, shoot, stop, submit, texts } from "./stage.js";

const MARKUP = `<img src=x onerror="document.title='ran'"><script>alert(1)</script> &amp; <b>b</b>`;

const stage = await Stage.open();
const folder = await mkdtemp(join(tmpdir(), "sheaf-web"));
after(async () => {
  await stage.close();
  await rm(folder, { recursive: true });
});
afterEach(() => assert.deepEqual(stage.problems.splice(0), []));

const demo = await stage.start("sheaf", ["demo", "--web", "--members", "12"]);
const alice = await stage.visit(demo.url);
const bob = await chatAs("bob");

async function chatAs(name: string, viewport?: typeof PHONE): Promise<Page> {
  const link = await alice.getByRole("link", { name }).getAttribute("href");
  const page = await alice.context().newPage();
  if (viewport) await page.setViewportSize(viewport);
  await page.goto(new URL(link ?? assert.fail(), alice.url()).href);
  // On a phone that link is hidden.
  await page.locator("a[aria-current=true]", { hasText: name }).waitFor({ state: "attached" });
  return page;
}

async function bytes(page: Page, deed: RegExp): Promise<{ up: number; down: number }> {
  const commit = page.locator(".commit", { hasText: deed });
  const read = async (kind: string): Promise<number> =>
    Number((await commit.locator(`data.${kind}`).innerText()).replaceAll(/\D/g, ""));
  return { up: await read("uploaded"), down: await read("downloaded") };
}

test("two members talk, and the bot answers", async () => {
  await say(alice, "Are we still on for Friday?");
  await hear(bob, "Are we still on for Friday?");
  await say(bob, "Yes. The release notes are ready.");
  await hear(alice, "Yes. The release notes are ready.");
  await say(bob, "echo, hello");
  await hear(alice, /^I read “echo, hello”\. We are 12 members/);
  await hear(bob, /^I read/);
  assert.deepEqual(await texts(alice), await texts(bob));
  assert.equal(new URL(alice.url()).hash, "", "the ticket leaves the address bar");
});

test("no address that the browser has seen lets another browser in", async () => {
  const tab = await alice.context().newPage();
  const seen = [demo.url];
  tab.on("framenavigated", (frame) => seen.push(frame.url()));
  await tab.goto(alice.url());
  await tab.getByRole("link", { name: "carol" }).click();
  await tab.locator("[aria-current=true]").getByText("carol").waitFor();
  await tab.close();
  assert.equal(new Set(seen.filter((it) => it.includes("#ticket="))).size, 2, seen.join());
  for (const url of new Set(seen)) {
    const thief = await stage.visit(url);
    await thief.getByLabel("Token").waitFor();
    const told = await thief.getByText("That link has been used or has expired.").count();
    assert.equal(told, url.includes("#ticket=") ? 1 : 0);
    await thief.context().close();
  }
  const { cookies, origins } = await alice.context().storageState();
  assert.deepEqual([cookies, origins], [[], []], "nothing outlasts the tabs");
});

test("a reload and further tabs need no new link", async () => {
  await alice.reload();
  await hear(alice, "echo, hello");
  for (const url of [alice.url(), demo.url]) {
    const tab = await alice.context().newPage();
    await tab.goto(url);
    await hear(tab, "echo, hello");
    await tab.close();
  }
});

test("a rotation shows its upload and each member's share", async () => {
  const before = await bob.locator(".authenticator").innerText();
  await press(alice, "Rotate my keys");
  const [made, seen] = [
    await bytes(alice, /alice.*rotated keys/),
    await bytes(bob, /alice.*rotated keys/),
  ];
  assert.equal(seen.up, made.up);
  assert.ok(made.down < seen.down && 2 * seen.down < seen.up, JSON.stringify([made, seen]));
  const now = await bob.locator(".authenticator").innerText();
  assert.notEqual(now, before);
  await alice.getByText(now).waitFor();
  await shoot(bob, "desktop");
});

test("both sides have one safety number, and a third has another", async () => {
  await press(alice, "Verify carol");
  const other = await alice.locator(".safety").innerText();
  await press(alice, "Close");
  await press(alice, "Verify bob");
  const opened = alice.context().waitForEvent("page");
  await alice.getByRole("dialog").getByRole("link").click();
  const side = await opened;
  const theirs = await side.locator(".safety").innerText();
  assert.equal(await side.title(), "bob · Sheaf");
  await side.close();
  await alice.getByLabel("Their number").fill(other);
  await alice.getByText("The numbers differ.").waitFor();
  await alice.getByLabel("Their number").fill(theirs);
  await alice.getByText("The numbers match.").waitFor();
  await shoot(alice, "safety");
  await press(alice, "Close");
});

test("a removed member reads nothing later, and a new one nothing earlier", async () => {
  const history = await texts(bob);
  await press(alice, "About bob");
  await submit(alice, "Remove from the group");
  await bob.getByText("You were removed").waitFor();
  await submit(alice, "Add people", { People: "dave, zoe" });
  await alice.getByRole("alert").getByText("there is no such account").waitFor();
  await shoot(alice, "added");
  await press(alice, "Dismiss");
  await say(alice, "Bob is out.");

  const dave = await chatAs("dave");
  await press(dave, "Accept");
  await hear(dave, "Bob is out.");
  assert.deepEqual(await texts(dave), ["Bob is out."]);
  await dave.close();

  await bob.reload();
  await bob.getByText("You were removed").waitFor();
  assert.deepEqual(await texts(bob), history);
  assert.equal(await bob.getByLabel("Message").count(), 0);
  await shoot(bob, "removed");
});

test("a phone shows one pane at a time, and a long word does not widen it", async () => {
  const carol = await chatAs("carol", PHONE);
  await hear(carol, "Bob is out.");
  await shoot(carol, "phone-chat");
  await say(carol, "w".repeat(300));
  await hear(carol, "w".repeat(300));
  const overflowing = await carol.evaluate(() =>
    [...document.querySelectorAll("html, .history")].some((it) => it.scrollWidth > it.clientWidth),
  );
  assert.equal(overflowing, false);
  assert.equal(await carol.locator(".sidebar").isVisible(), false);
  await press(carol, "Details");
  await carol.getByText("Only admins add and remove people.").waitFor();
  await shoot(carol, "phone-details");
  await press(carol, "Back to chat");
  await press(carol, "Conversations");
  await carol.locator(".chat").waitFor({ state: "hidden" });
  await shoot(carol, "phone-list");
  await carol.close();
});

test("markup in a title or a message is text", async () => {
  await submit(alice, "New group", { Title: MARKUP, People: "bob" });
  await alice.getByRole("heading", { name: MARKUP }).waitFor();
  await say(alice, MARKUP);
  await bob.getByLabel("Conversations").getByText(MARKUP).click();
  await hear(bob, MARKUP);
  await bob.locator(".message").hover();
  await press(bob, "Reply");
  await say(bob, "quoted");
  await alice.locator("blockquote").getByText(MARKUP).waitFor();
  for (const page of [alice, bob]) {
    assert.equal(await page.locator(".chat h2").textContent(), MARKUP);
    assert.equal(await page.locator("body :is(img[src=x], script, b)").count(), 0);
  }
  await shoot(bob, "markup");
});

test("the policy lets no string become markup", async () => {
  const attempt = alice.evaluate((markup) => (document.body.innerHTML = markup), MARKUP);
  await assert.rejects(attempt, /TrustedHTML/);
  await alice.reload();
  assert.match(stage.problems.splice(0).join(), /TrustedHTML/);
});

test("a message whose answer is lost goes again, once and in order", async () => {
  await hear(alice, "quoted");
  const before = await texts(alice);
  await bob.route(
    "**/SendMessage",
    async (route) => {
      await route.fetch();
      await route.abort();
    },
    { times: 1 },
  );
  await say(bob, "first");
  await say(bob, "second");
  await hear(alice, "second");
  assert.deepEqual(await texts(alice), [...before, "first", "second"]);
});

test("a message that is refused can be taken back", async () => {
  const long = "long ".repeat(60_000);
  await say(bob, long);
  await press(bob, "Edit");
  await bob.getByRole("alert").waitFor({ state: "detached" });
  assert.ok((await bob.getByLabel("Message").inputValue()) === long);
});

test("Ctrl-C ends the demo, and the page says so", async () => {
  assert.equal(await stop(demo.child), 0);
  await alice.getByText("The daemon does not answer.").waitFor();
  await Promise.all([alice.close(), bob.close()]);
});

test("sheafd asks for its token, registers, saves a file and outlasts its relay", async () => {
  const [data, home, file] = [join(folder, "relay"), join(folder, "home"), join(folder, "a.html")];
  const run = (name: string, ...args: string[]): string =>
    execFileSync(program(name), args, { encoding: "utf8" });
  const token = "a+token&with=signs/";
  const relay = await stage.start(
    "sheaf-relay",
    ["serve", "--data", data, "--listen=127.0.0.1:0"],
    {
      SHEAF_RELAY_LOG_LEVEL: "error",
    },
  );
  const daemon = await stage.start("sheafd", ["--home", home, "--web", "127.0.0.1:0"], {
    SHEAF_TOKEN: token,
  });
  const page = await stage.visit(`${daemon.url}#token=${encodeURIComponent(token)}`);
  await page.getByLabel("Token").fill("not-the-right-token");
  await press(page, "Unlock");
  await page.getByText("That token is not this daemon's.").waitFor();
  await shoot(page, "locked");
  await page.getByLabel("Token").fill(token);
  await press(page, "Unlock");
  await page.getByLabel("Name").fill("erin");
  await page.getByLabel("Invite").fill(run("sheaf-relay", "invite", "--data", data));
  await press(page, "Create account");
  await submit(page, "New group", { Title: "Notes" });

  await writeFile(file, MARKUP);
  run("sheaf", "--home", home, "send", "Notes", "a file", "--file", file);
  const saving = page.waitForEvent("download");
  await page.getByRole("button", { name: "a.html" }).click();
  assert.equal(await readFile(await (await saving).path(), "utf8"), MARKUP);

  await stop(relay.child);
  await page
    .getByRole("status")
    .getByText(/^Offline: .*relay/)
    .waitFor();
  await say(page, "later");
  await page.locator(".message", { hasText: "later" }).getByText("Waiting").waitFor();
});

test("a link from `sheaf web` also unlocks the tabs that a restart has locked", async () => {
  const home = join(folder, "restarted");
  const link = (): string =>
    execFileSync(program("sheaf"), ["web", "--home", home], { encoding: "utf8" }).trim();
  const first = await stage.start("sheafd", ["--home", home, "--web", "127.0.0.1:0"]);
  const page = await stage.visit(link());
  await page.getByLabel("Invite").waitFor();
  await stop(first.child);
  await stage.start("sheafd", ["--home", home, "--web", new URL(first.url).host]);
  await page.getByLabel("Token").waitFor();
  const tab = await page.context().newPage();
  await tab.goto(link());
  await tab.getByLabel("Invite").waitFor();
  await page.getByLabel("Invite").waitFor();
});
