/** Invitations, and people who are hard to reach. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { until } from "./realm.js";
import { Scene, choose, composer, isOpen, listed } from "./scene.js";
import { hear, press, say, shoot, submit } from "./stage.js";

test("a double click declines one invitation, and Block the others", async (t) => {
  const scene = await Scene.open(t);
  await scene.register("mallory");
  const page = await scene.visit();
  for (const it of ["One", "Two", "Three"])
    await scene.realm.sheaf("mallory", "group", "create", it, "alice");
  await listed(page, "mallory").nth(2).waitFor();
  await choose(page, "Two");
  const { x, y } = (await page.getByText("Decline").boundingBox()) ?? assert.fail();
  await page.mouse.click(x + 9, y + 9);
  await page.getByText("Choose a conversation").waitFor();
  await page.mouse.click(x + 9, y + 9, { clickCount: 2 });
  await page.reload();
  await page.getByText("Choose a conversation").waitFor();
  assert.equal(await listed(page, "mallory").count(), 2);

  await choose(page, "One");
  await submit(page, "Block");
  await page.getByText("Choose a conversation").waitFor();
  await listed(page, "mallory").last().waitFor({ state: "detached" });
  await page.getByText("Blocked people").click();
  await press(page, "Unblock");
  await page.getByText("Blocked people").waitFor({ state: "detached" });
});

test("a group with a person's name is plainly a group", async (t) => {
  const scene = await Scene.open(t);
  await scene.register("mallory");
  await scene.realm.sheaf("mallory", "group", "create", "bob", "alice");
  const page = await scene.visit();
  await choose(page, "bob");
  assert.match(await listed(page, "bob").innerText(), /Group · invited by @.mallory/);
  assert.match(await page.locator(".chat .bar small").innerText(), /^Group · 2 members/);
  assert.equal(await page.locator(".chat .bar .avatar").innerText(), "");
  await page.getByText(/mallory. invited you to this group/).waitFor();
  await shoot(page, "invitation");
});

test("somebody who has declined can be invited again, to the same conversation", async (t) => {
  const scene = await Scene.open(t);
  await scene.register("carol");
  const page = await scene.visit();
  await submit(page, "New direct chat", { Name: "carol" });
  await isOpen(page, "carol");
  await scene.realm.sheaf("carol", "sync");
  await scene.realm.sheaf("carol", "group", "decline", "@alice");
  await page.getByText(/carol. is not in this conversation/).waitFor();
  await say(page, "please");
  await page.getByText("Not sent").waitFor();
  await shoot(page, "declined");
  await press(page, "Invite again");
  await scene.arrived("carol", "@alice", ["please"]);
  assert.equal(await listed(page, "carol").count(), 1);
});

for (const earlier of [false, true]) {
  test(`a changed key leads to verifying, and to one row ${earlier ? "with" : "without"} an earlier chat`, async (t) => {
    const scene = await Scene.open(t);
    if (earlier) await scene.send("alice", "@bob", "to the old key");
    const page = await scene.visit();
    await scene.realm.replace("bob", "new bob");
    await listed(page, "Team").getByText("1 member").waitFor();
    if (earlier) await listed(page, "only you").waitFor();
    await press(page, "New direct chat");
    await page.getByRole("dialog").getByLabel("Name").fill("bob");
    await press(page, "Open");
    await page.getByRole("dialog", { name: /^Safety number/ }).waitFor();
    await press(page, "Close");

    // The conversation offers the same way.
    await choose(page, "bob");
    await say(page, "is it you?");
    await page.getByText("Not sent").waitFor();
    await press(page, "Invite again");
    await press(page, "Trust this key");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await listed(page, "only you").waitFor({ state: "detached" });
    await scene.arrived("new bob", "@alice", ["is it you?"]);
    assert.equal(await listed(page, "bob").count(), 1);
  });
}

test("somebody with a changed key who writes back has one row", async (t) => {
  const scene = await Scene.open(t);
  const page = await scene.visit();
  await scene.realm.replace("bob", "new bob");
  await listed(page, "Team").getByText("1 member").waitFor();
  await assert.rejects(scene.send("alice", "@bob", "hello"), /another account key/);
  await scene.send("new bob", "@alice", "it is me");
  await listed(page, "invitation").waitFor();
  assert.equal(await listed(page, "bob").count(), 1);
  await choose(page, "bob");
  await hear(page, "it is me");
  await press(page.locator(".banner"), "Verify");
  await press(page, "Trust this key");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await composer(page).waitFor();
  await say(page, "so it is");
  await scene.arrived("new bob", "@alice", ["it is me", "so it is"]);
  await until(async () => assert.equal(await listed(page, "bob").count(), 1));
});
