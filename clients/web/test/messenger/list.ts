/** The list of conversations, finding one's place in a long one, and the search. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { until } from "../realm.js";
import { burst, choose, composer, isOpen, listed, message, numbered } from "../scene.js";
import { hear, press, say, shoot, submit } from "../stage.js";
import { actions, alice, bob, found, gone, isInView, open, realm, scene, toList } from "./cast.js";

const LINES = numbered(170);

function options(title: string): Promise<void> {
  return listed(alice, title).click({ button: "right" });
}

test("a row has the last message and the counts, and can be pinned, muted, marked and archived", async () => {
  await found("Old");
  await found("Fresh");
  await scene.send("carol", "Old", "first");
  await realm.sheaf("carol", "send", "Old", "look, @alice", "--mention", "alice");
  const old = listed(alice, "Old");
  await old.getByText(/carol.*look, @alice/).waitFor();
  assert.deepEqual(await old.locator(".count").allInnerTexts(), ["@", "2"]);
  assert.equal(await alice.title(), "(2) alice · Sheaf");

  await options("Fresh");
  await press(alice, "Pin");
  await alice.locator(".conversation").first().getByLabel("Pinned").waitFor();
  await options("Old");
  await submit(alice, "Mute", { "How long": "8 hours" });
  await old.getByLabel("Muted").waitFor();
  await until(async () => assert.equal(await alice.title(), "(1) alice · Sheaf"));
  await options("Old");
  await press(alice, "Mark as read");
  await gone(old.locator(".unread"));

  await press(alice, "More");
  await press(alice, "Mark as unread");
  await listed(alice, "Fresh").locator(".unread").waitFor();
  await choose(alice, "Fresh");
  await gone(listed(alice, "Fresh").locator(".unread"));

  await options("Old");
  await press(alice, "Archive");
  await gone(old);
  await press(alice, "Archived");
  await options("Old");
  await press(alice, "Unarchive");
  await gone(old);
  await press(alice, "Leave the archive");
  await old.waitFor();
});

test("a conversation opens at its first unread message, and a quote leads to its original", async () => {
  await found("Long");
  await say(alice, "the Straße is closed");
  await message(alice, "the Straße is closed").getByText("Read").waitFor();
  await open(bob, "Fresh");
  await burst(alice, LINES);
  await listed(bob, "Long").getByText("170").waitFor({ state: "attached" });
  await open(bob, "Long");
  await bob.getByRole("button", { name: "170 new messages" }).waitFor();
  assert.ok(await isInView(bob.locator(".unread-line")));
  assert.ok(await isInView(message(bob, "line 0")));
  await shoot(bob, "phone-unread");
  await press(bob, "Show later");
  await hear(bob, "line 140");

  await actions(bob, "the Straße is closed");
  await press(bob, "Reply");
  await say(bob, "since when?");
  await gone(bob.locator(".news"));
  await message(alice, "since when?")
    .getByRole("button", { name: /Straße/ })
    .click();
  await alice.locator(".marked", { hasText: "Straße" }).waitFor();
  assert.ok(await isInView(alice.locator(".marked")));
  await press(alice, "To the end");
  await until(async () => assert.ok(await isInView(message(alice, "since when?"))));
});

test("the search finds messages everywhere or in one conversation, and leads to a hit", async () => {
  const id = await scene.send("carol", "Fresh", "which STRASSE? <b>closed</b>");
  await alice.keyboard.press("Control+k");
  await alice.keyboard.type("Closed");
  const hits = alice.locator(".hit");
  await hits.nth(1).waitFor();
  assert.deepEqual(await hits.locator(".title").allInnerTexts(), ["Fresh", "Long"]);
  assert.deepEqual(await hits.locator("mark").allInnerTexts(), ["closed", "closed"]);
  await shoot(alice, "search");
  await alice.keyboard.press("ArrowDown");
  await alice.keyboard.press("Enter");
  await isOpen(alice, "Fresh");
  await alice.locator(".marked", { hasText: "<b>closed</b>" }).waitFor();
  await realm.sheaf("carol", "delete", "Fresh", id);
  await gone(hits.nth(1));
  await hits.click();
  await alice.locator(".marked", { hasText: "Straße" }).waitFor();
  assert.ok(await isInView(alice.locator(".marked")));
  await press(alice, "End the search");

  await open(bob, "Fresh");
  await press(bob, "Find in this conversation");
  await bob.keyboard.type("line");
  await bob.getByText("No message has these words.").waitFor();
  await press(bob, "Search everywhere");
  await press(bob, "Show more");
  await bob.locator(".hit", { hasText: "line 120" }).click();
  await bob.locator(".marked", { hasText: "line 120" }).waitFor();
  assert.ok(await isInView(bob.locator(".marked")));
  await toList(bob);
  await press(bob, "End the search");
});

test("the keyboard alone changes the conversation, and reacts to a message", async () => {
  await choose(alice, "Fresh");
  await alice.keyboard.press("Alt+ArrowDown");
  await isOpen(alice, "Long");
  await composer(alice).and(alice.locator(":focus")).waitFor();
  // Past the paper clip to the last message, and up from there.
  for (const key of ["Shift+Tab", "Shift+Tab", "ArrowUp", "ArrowUp", "Enter"])
    await alice.keyboard.press(key);
  await alice.locator(".menu :focus").waitFor();
  await alice.keyboard.press("Enter");
  await message(alice, "line 168").getByRole("button", { name: "👍 1" }).waitFor();
  assert.equal(await alice.locator(".history article[tabindex='0']").count(), 1);
});
