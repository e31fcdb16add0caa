/** A device in a page, as an app that has installed the package gets it. */

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { type TestContext, test } from "node:test";

import type { Browser, Page } from "puppeteer-core";
import type * as Package from "sheaf-client";

import { BROWSERS, type Name, killTabs, launch } from "./browsers.js";
import { fromMenu, press, say, see, textOf, useFeatures } from "./standalone.js";
import { Realm, freePort, until } from "./realm.js";
import { program, stop } from "./stage.js";

// These are in the page, where the functions that `evaluate` is given run.
declare const sheaf: typeof Package;
declare global {
  var client: Package.Client;
  var heard: string[];
}

const DRIVER = "build/app/driver/dist";

async function setUp(
  t: TestContext,
  name: Name,
  options = ["--web-files", DRIVER],
  nginx = false,
): Promise<{ realm: Realm; browser: Browser }> {
  const realm = new Realm();
  const launching = launch(name, realm.path("profile"));
  t.after(() => launching.then((it) => it.close()).finally(() => realm.close()));
  const [browser] = await Promise.all([launching, realm.open(options, nginx)]);
  await realm.sheaf("bob", "init", "bob", realm.invite);
  return { realm, browser };
}

/** As `setUp`, with an app that Vite serves from another origin. */
async function setUpApp(
  t: TestContext,
  name: Name,
  vite: string[],
  nginx = false,
): Promise<{ realm: Realm; browser: Browser; url: string }> {
  const port = await freePort();
  const url = `http://localhost:${port}`;
  const { realm, browser } = await setUp(t, name, ["--web-origins", url], nginx);
  await realm.run("node_modules/.bin/vite", [...vite, "--port", port]).line(/Local/);
  return { realm, browser, url };
}

async function visit(browser: Browser, url: string): Promise<Page> {
  const page = await browser.newPage();
  await page.goto(url);
  return page;
}

/** Opens the home, and from then on collects in `heard` all that people have ever said. */
async function attach(page: Page, options: Package.OpenOptions = {}): Promise<Page> {
  await page.evaluate(async (options) => {
    globalThis.client = await sheaf.open("alice's ../home", options);
    globalThis.heard = [];
    void (async () => {
      for await (const { kind } of client.events()) {
        if (kind.case === "message" && kind.value.sender !== "echo") heard.push(kind.value.text);
      }
    })();
  }, options);
  return page;
}

function send(page: Page, group: string, texts: string[]): Promise<boolean[]> {
  return page.evaluate(
    async (group, texts) => {
      const sent = await Promise.all(texts.map((it) => client.messages.send(group, it)));
      return sent.map((it) => it.queued !== undefined);
    },
    group,
    texts,
  );
}

function hasHeard(page: Page, texts: string[]): Promise<void> {
  return until(async () => assert.deepEqual(await page.evaluate(() => heard), texts));
}

/** The reason and the words with which opening a home is refused. */
function refusal(page: Page, home: string, options: Package.OpenOptions = {}): Promise<string> {
  return page.evaluate(
    (home, options) =>
      sheaf.open(home, options).then(
        (it) => it.close().then(() => "opened"),
        (error: unknown) =>
          error instanceof sheaf.RefusedError
            ? `${sheaf.Reason[error.reason]}: ${error.message}`
            : String(error),
      ),
    home,
    options,
  );
}

async function chat(t: TestContext, name: Name, nginx: boolean): Promise<void> {
  // The page has a server of its own, so that it can be loaded while the relay is down.
  const { realm, browser, url } = await setUpApp(t, name, ["preview", "build/app/driver"], nginx);
  await realm.startBot();
  let page = await attach(await visit(browser, url), { name: "alice", invite: realm.invite });
  const { group } = await page.evaluate(async () => {
    return { group: (await client.groups.create("Climbing", ["bob", "echo"])).group };
  });
  const said = Array.from({ length: 100 }, (_, it) => `\u{feff}héllo 👋 ${String(it)}`);
  const fromBob = async (text: string, ...file: string[]): Promise<void> => {
    await realm.sheaf("bob", "send", group, text, ...file);
    said.push(text);
  };

  // Each step builds on the one before.
  let failed = false;
  const step = (title: string, body: () => Promise<void>): Promise<void> =>
    t.test(title, { skip: failed }, async () => {
      failed = true;
      await body();
      failed = false;
    });

  await step("sends keep their order, and a person and a bot answer", async () => {
    await send(page, group, said);
    assert.deepEqual(await realm.texts("bob", group), said);
    await fromBob("hello from the command line");
    await hasHeard(page, said);
    const echoed = (group: string): Promise<boolean> =>
      client.api
        .listMessages({ group })
        .then(({ messages }) => messages.some((it) => it.sender === "echo"));
    await until(async () => assert.ok(await page.evaluate(echoed, group)));
  });

  await step("files go both ways", async () => {
    const id = await page.evaluate(async (group) => {
      const bytes = Uint8Array.from({ length: 3_000_000 }, (_, at) => at % 251);
      const file = new File([bytes], "route.gpx", { type: "application/gpx+xml" });
      return (await client.attachments.send(group, file, { text: "a file" })).id;
    }, group);
    said.push("a file");
    await realm.sheaf("bob", "save", group, id, realm.path("route.gpx"));
    const saved = await readFile(realm.path("route.gpx"));
    assert.ok(saved.length === 3_000_000 && saved.every((it, at) => it === at % 251));

    const photo = randomBytes(5_000_000);
    await writeFile(realm.path("photo.jpg"), photo);
    await fromBob("a photo", "--file", realm.path("photo.jpg"));
    await hasHeard(page, said);
    const hash = await page.evaluate(async (group) => {
      const pieces = [];
      for await (const message of client.messages.history(group)) {
        if (message.attachment?.name !== "photo.jpg") continue;
        for await (const piece of client.attachments.read(message)) pieces.push(piece.slice());
      }
      const hash = await crypto.subtle.digest("SHA-256", await new Blob(pieces).arrayBuffer());
      return Array.from(new Uint8Array(hash));
    }, group);
    assert.deepEqual(Buffer.from(hash), createHash("sha256").update(photo).digest());
  });

  await step("what is queued survives a reload, a killed tab and a relay restart", async () => {
    await realm.killRelay();
    assert.deepEqual(await send(page, group, ["before the reload"]), [true]);
    await page.reload();
    assert.deepEqual(await send(await attach(page), group, ["before the kill"]), [true]);
    await killTabs(realm.path("profile"));
    said.push("before the reload", "before the kill");
    page = await attach(await visit(browser, url));
    await realm.startRelay();
    await hasHeard(page, said);
    await fromBob("after the restart");
    await hasHeard(page, said);
    assert.deepEqual(await realm.texts("bob", group), said);
  });

  await step("a second tab shares the device, and takes over amid its sends", async () => {
    const second = await attach(await visit(browser, url));
    const burst = Array.from({ length: 40 }, (_, it) => `from the second tab ${String(it)}`);
    said.push(...burst);
    await send(second, group, burst.slice(0, 1));
    await hasHeard(page, said.slice(0, -39));
    await Promise.all([send(second, group, burst.slice(1)), page.close()]);
    page = second;
    await hasHeard(page, said);
    assert.deepEqual(await realm.texts("bob", group), said);
    assert.equal(await page.evaluate(async () => (await client.account.devices()).length), 1);
  });

  await step("a linked device gets the history", async () => {
    const link = await page.evaluate(
      () =>
        new Promise<string>((onLink) => {
          void client.account.offerLink({ onLink, confirm: () => true });
        }),
    );
    const laptop = realm.link("laptop", link);
    await laptop.line(/"code"/);
    laptop.child.stdin?.write("yes\n");
    await laptop.line(/"linked"/);
    await until(async () => assert.deepEqual(await realm.texts("laptop", group), said));
  });
}

for (const name of BROWSERS) {
  test(`${name}: a device in the page`, (t) => chat(t, name, false));

  test(`${name}: a home is refused with its cause`, async (t) => {
    const { realm, browser } = await setUp(t, name);
    const page = await visit(browser, realm.url);
    const locked = { name: "alice", invite: realm.invite, passphrase: "right" };
    // Only registering locks a home.
    assert.equal(await refusal(page, "a", { passphrase: "a typo" }), "opened");
    assert.equal(await refusal(page, "a", locked), "opened");
    assert.match(await refusal(page, "a", { passphrase: "wrong" }), /^PASSPHRASE: .* is wrong/);
    assert.equal(await refusal(page, "a", { passphrase: "right" }), "opened");
    assert.match(await refusal(page, ""), /^INVALID: a home's name/);
    const invite = realm.invite.replace(/,ws:[^/]*/, "");
    assert.match(await refusal(page, "b", { name: "b", invite }), /^OFFLINE: .*turn on WebSockets/);
    // The same relay under another name is another origin, which it does not allow.
    await page.goto(realm.url.replace("localhost", "sheaf.localhost"));
    assert.match(await refusal(page, "c", { ...locked, name: "c" }), /^OFFLINE: .*origin/);
  });

  test(`${name}: the web chat needs no daemon`, async (t) => {
    const { realm, browser } = await setUp(t, name, ["--web-files", "dist"]);
    const page = await visit(browser, `${realm.url}/#invite=${realm.invite}`);
    await page.locator("[name=name]").fill("alice");
    await press(page, "Create account");
    await see(page, "No conversations yet");
    await realm.sheaf("bob", "send", "@alice", "Hello");
    await see(page, "Hello", ".text");
    await say(page, "textarea", "Hello yourself");
    await until(async () => {
      assert.deepEqual(await realm.texts("bob", "@alice"), ["Hello", "Hello yourself"]);
    });
    // A newer group does not take the place of the open conversation, whose draft stays too.
    await page.keyboard.type("a draft");
    await realm.sheaf("bob", "group", "create", "Newer", "alice");
    await see(page, "Newer");
    await page.reload();
    await see(page, "Hello yourself", ".text");
    assert.equal(await page.$eval("textarea", (it) => it.value), "a draft");

    realm.pauseRelay();
    await page.keyboard.type("\nand more\n");
    await page.waitForFunction(() => {
      const stored = document.querySelectorAll(".message:not(.unsent) small");
      return Array.from(stored).filter((it) => it.textContent.includes("Waiting")).length === 2;
    });
    realm.resumeRelay();
    await until(async () => {
      assert.deepEqual((await realm.texts("bob", "@alice")).slice(2), ["a draft", "and more"]);
    });

    await useFeatures(realm, browser, page);

    await fromMenu(page, "Devices");
    await press(page, "Link a device");
    const laptop = realm.link("laptop", await textOf(page, ".secret"));
    const code = await textOf(page, ".safety");
    await press(page, "It is the same");
    laptop.child.stdin?.write(`${code}\n`);
    await laptop.line(/"linked"/);
    await page.waitForSelector("dialog", { hidden: true });
  });
}

test("chromium: a tab takes over from a frozen one, with no server", async (t) => {
  const { realm, browser } = await setUp(t, "chromium");
  const first = await attach(await visit(browser, realm.url), {
    name: "alice",
    invite: realm.invite,
  });
  const group = await first.evaluate(async () => (await client.groups.direct("bob")).group);
  const second = await attach(await visit(browser, realm.url));
  await realm.killRelay();
  const session = await first.createCDPSession();
  await session.send("Page.setWebLifecycleState", { state: "frozen" });
  assert.deepEqual(await send(second, group, ["meanwhile"]), [true]);
  await realm.startRelay();
  await session.send("Page.setWebLifecycleState", { state: "active" });
  await hasHeard(first, ["meanwhile"]);
});

test("a visitor joins the demo as a device of their own", async (t) => {
  const realm = new Realm();
  const browser = await launch("chromium", realm.path("profile"));
  t.after(() => browser.close().finally(() => realm.close()));
  const demo = realm.run(program("sheaf"), ["demo", "--web"]);
  const url = /http:\S+/.exec(await demo.line(/device of your own/))?.[0];
  const page = await visit(browser, url ?? assert.fail());
  await page.locator("[name=name]").fill("zoë");
  await press(page, "Create account");
  await press(page, "Accept");
  await see(page, "Welcome, zoë!", ".text");
  await say(page, "textarea", "echo, hello");
  await see(page, "I read", ".text");
  const folder = process.env.SCREENSHOTS;
  if (folder !== undefined) await page.screenshot({ path: `${folder}/visitor.png` });
  // Only then does the demo erase its folder.
  await stop(demo.child);
});

test("chromium: a device in the page, through nginx", (t) => chat(t, "chromium", true));

test("firefox: a private window has no lasting storage", async (t) => {
  const realm = new Realm();
  await realm.open(["--web-files", DRIVER]);
  const always = { "browser.privatebrowsing.autostart": true };
  const browser = await launch("firefox", realm.path("profile"), always);
  t.after(() => browser.close().finally(() => realm.close()));
  const page = await visit(browser, realm.url);
  assert.match(await refusal(page, "a"), /^STORAGE: .*no lasting storage/);
});

for (const command of ["dev", "preview"]) {
  test(`the manual's page chats under vite ${command}`, async (t) => {
    const { realm, browser, url } = await setUpApp(t, "chromium", [command, "build/app"]);
    const page = await browser.newPage();
    const answers = {
      "Your name": "alice",
      "Your invite": realm.invite,
      "Whom to write to": "bob",
    };
    page.on("dialog", (it) => void it.accept(answers[it.message() as keyof typeof answers]));
    await page.goto(url);
    await page.waitForFunction(() => Boolean(document.forms[0]?.onsubmit));
    await say(page, "input", "Hello");
    await see(page, "alice: Hello");
    await realm.sheaf("bob", "send", "@alice", "Hello yourself");
    await see(page, "bob: Hello yourself");
  });
}
