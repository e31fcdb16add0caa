// The package as an app gets it: `make bot` installs it in build/app.

import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";

import { Reason } from "sheaf-client";
import { DaemonService } from "sheaf-client/proto";

import { all, next, refused, scenario, stop, texts, until } from "./world.js";

scenario("the bot echoes, and its daemon ends when it is killed", async (world) => {
  const bot = world.run("build/echo", [world.path("echo"), "echo", world.invite]);
  const alice = await world.user("alice");
  assert.equal(await bot.line(), "echo is listening");
  const { group } = await alice.groups.direct("echo");
  const events = alice.events();
  const first = await alice.messages.send(group, "héllo 👋");
  await alice.messages.send(group, "a reply", { replyTo: first.id });
  await alice.attachments.send(group, Uint8Array.of(1));
  const last = await alice.messages.send(group, "bye");

  const answers = [];
  while (answers.length < 2) {
    const { own, text, replyTo } = await next(events, "message");
    if (!own) answers.push({ text, replyTo });
  }
  assert.deepEqual(answers, [
    { text: "héllo 👋", replyTo: first.id },
    { text: "bye", replyTo: last.id },
  ]);
  await stop(bot.child, "SIGKILL");
  await until(() => !existsSync(world.path("echo", "sheafd.sock")));
  assert.equal((await texts(alice, group)).length, 6);
});

scenario("an app that forgets to close still ends, and so does its daemon", async (world) => {
  // Leaving the loop must end its stream, which would keep the process alive.
  const code = `import { open } from "sheaf-client";
    const client = await open(process.argv[1], { name: "alice", invite: process.argv[2] });
    for await (const event of client.events()) break;`;
  const args = ["--input-type=module", "--eval", code, world.path("home"), world.invite];
  const { child } = world.run(process.execPath, args, { cwd: "build/app" });
  assert.deepEqual(await once(child, "exit"), [0, null]);
  await until(() => !existsSync(world.path("home", "sheafd.sock")));
});

scenario("the README's snippets run", async (world) => {
  assert.deepEqual(readdirSync("build/readme"), ["1.ts", "2.ts"]);
  assert.equal(readFileSync("build/readme/1.ts", "utf8"), readFileSync("examples/echo.ts", "utf8"));

  const script = resolve("build/app/conversation.js");
  copyFileSync("build/js/build/readme/2.js", script);
  writeFileSync(world.path("route.gpx"), "north");
  const env = { ...process.env, INVITE: world.invite };
  const { child, line } = world.run(process.execPath, [script], { cwd: world.folder, env });
  const exit = once(child, "exit");
  const output = [
    "downloads/route.gpx",
    "This way",
    "Saturday at nine?",
    "only alice can edit that",
  ];
  for (const expected of output) assert.equal(await line(), expected);
  assert.deepEqual(await exit, [0, null]);
  assert.equal(readFileSync(world.path("downloads", "route.gpx"), "utf8"), "north");
});

scenario("every call of the API can be made with its generated types", async (world) => {
  const { alice, group } = await world.pair();
  const missing = Object.keys(DaemonService.method).filter((name) => !(name in alice.api));
  // They take a stream of requests, so they have methods of their own.
  assert.deepEqual(missing, ["sendAttachment", "restore"]);

  const { id } = await alice.api.sendMessage({ group, text: "plain" });
  assert.equal((await alice.api.getMessage({ group, message: id })).message?.text, "plain");
  assert.equal((await all(alice.api.listGroups({})))[0]?.group?.id, group);
  await refused(alice.api.leaveGroup({ group: "nonsense" }), Reason.INVALID);
});
