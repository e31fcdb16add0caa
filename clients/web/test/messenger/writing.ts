/** Mentions, and what can be done with a message that was sent. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { until } from "../realm.js";
import { choose, composer, isOpen, listed, message } from "../scene.js";
import { hear, press, say, shoot, submit, texts } from "../stage.js";
import { actions, alice, bob, found, gone, realm, scene } from "./cast.js";

test("a mention is completed, and reaches the one that it names", async () => {
  await found("Words");
  await composer(alice).pressSequentially("mail@carol.example or @");
  await alice.getByRole("option").nth(1).waitFor();
  await bob.getByText(/alice. is typing/).waitFor();
  await shoot(alice, "mention");
  await alice.keyboard.type("B\nplease\n");
  await hear(bob, "mail@carol.example or @bob please");
  assert.deepEqual(await bob.locator(".mention.me").allInnerTexts(), ["@bob"]);
  const [sent] = await realm.sheaf("bob", "history", "Words", "-n", "1");
  assert.deepEqual(sent?.mentions, ["bob"]);
});

test("an edit replaces the text, and leaves the draft alone", async () => {
  await say(alice, "at nine");
  await gone(alice.locator(".unsent"));
  await hear(bob, "at nine");
  await composer(alice).press("ArrowUp");
  await alice.getByLabel("Cancel edit").waitFor();
  await alice.keyboard.type(" sharp\n");
  await message(bob, "at nine sharp").getByText("Edited").waitFor();

  await composer(alice).fill("a draft");
  await actions(alice, "at nine sharp");
  await press(alice, "Edit");
  await alice.getByLabel("Cancel edit").waitFor();
  await say(alice, "at ten");
  await hear(bob, "at ten");
  assert.equal(await composer(alice).inputValue(), "a draft");
  await composer(alice).fill("");
});

test("a message is deleted for me or for everybody, and a history is cleared", async () => {
  await scene.send("carol", "Words", "spam");
  await Promise.all([hear(alice, "spam"), hear(bob, "spam")]);
  await actions(bob, "at ten");
  await submit(bob, "Delete");
  await gone(message(bob, "at ten"));
  // An admin may delete anybody's.
  await actions(alice, "spam");
  await submit(alice, "Delete", { "Delete it for": "Everybody" });
  await bob.getByText("This message was deleted.").waitFor();
  await press(bob, "More");
  await submit(bob, "Clear the history");
  await until(async () => assert.equal(await bob.locator(".message").count(), 0));
  assert.deepEqual(await texts(alice), ["mail@carol.example or @bob please", "at ten"]);
});

test("a message is forwarded", async () => {
  await actions(alice, "at ten");
  await submit(alice, "Forward", { Filter: "TEA", Team: true });
  await isOpen(alice, "Team");
  await message(alice, "at ten").getByText("Forwarded").waitFor();
  await scene.arrived("bob", "Team", ["at ten"]);
  await choose(alice, "Words");
});

test("a report reaches the operator", async () => {
  await scene.send("carol", "Words", "a threat");
  await actions(alice, "a threat");
  await submit(alice, "Report", { Reason: "it scares me" });
  await alice.getByText("The operator has your report.").waitFor();
  assert.match(await realm.operate("report", "list"), /alice +carol +"it scares me", "a threat"/);
});

test("a group that was left can be forgotten", async () => {
  await press(bob, "Details");
  await submit(bob, "Leave group");
  await bob.getByText("You have left.").waitFor();
  await alice.locator(".notice", { hasText: /bob. is leaving/ }).waitFor();
  await press(bob, "More");
  await submit(bob, "Forget");
  await bob.locator(".sidebar").waitFor();
  await gone(listed(bob, "Words"));
});
