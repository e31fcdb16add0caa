/** A group's settings, roles and invite links. */

import assert from "node:assert/strict";
import { test } from "node:test";

import type { Page } from "playwright-core";

import { choose, composer, isOpen, listed, message } from "../scene.js";
import { answer, hear, press, say, shoot, submit } from "../stage.js";
import { alice, bob, found, gone, open, scan, toList } from "./cast.js";

function notice(page: Page, text: RegExp): Promise<void> {
  return page.locator(".notice", { hasText: text }).waitFor({ state: "attached" });
}

/** Makes a link in alice's open group, and leaves it on her screen. */
async function makeLink(terms: Parameters<typeof answer>[1]): Promise<string> {
  await press(alice, "Invite links");
  await answer(alice, terms);
  await press(alice, "Copy the link");
  await alice.getByText("Copied").waitFor();
  return alice.evaluate(() => navigator.clipboard.readText());
}

test("an admin sets the rules, the disappearing time and the roles", async () => {
  await found("Club");
  await press(bob, "Details");
  await bob.getByText("Only admins add and remove people.").waitFor();
  assert.equal(await bob.getByRole("button", { name: "Rules" }).count(), 0);
  await submit(alice, "Rules", { "Any member": true });
  await bob.getByRole("button", { name: "Add people" }).waitFor();
  await submit(alice, "Disappearing: off", { After: "1 week" });
  await notice(bob, /alice. made messages disappear after 1 week/);

  await press(alice, "About bob");
  await press(alice, "Make admin");
  await notice(bob, /alice. promoted .bob/);
  await shoot(bob, "phone-admin");
  await press(bob, "About alice");
  await press(bob, "Dismiss as admin");
  await gone(alice.getByRole("button", { name: "Rules" }));
});

test("a group gets a title, a description and an image", async () => {
  const about = { Title: "Chess", Description: "On Mondays", Picture: "test/photos/photo.png" };
  await submit(bob, "Title and picture", about);
  await isOpen(alice, "Chess");
  await alice.getByText("On Mondays").waitFor();
  await listed(alice, "Chess").locator(".avatar.square canvas").waitFor();
});

test("a member is blocked from the details, and unblocked", async () => {
  await press(alice, "About carol");
  await submit(alice, "Block");
  await alice.getByText("Blocked people").click();
  await alice
    .locator(".blocked")
    .getByText(/@.carol/)
    .waitFor();
  await press(alice, "Unblock");
  await gone(alice.getByText("Blocked people"));
});

test("a link lets somebody in by its QR code, with the history if the group shares that", async () => {
  await submit(alice, "New group", { Title: "Open" });
  await isOpen(alice, "Open");
  await submit(alice, "Rules", { "recent messages": true });
  await say(alice, "before bob");
  await gone(alice.getByText("Waiting"));
  const link = await makeLink({ "It works for": "1 day", "lets in": "5" });
  await shoot(alice, "invite");
  await toList(bob);
  await press(bob, "Join by a link");
  await scan(bob, alice);
  assert.equal(await bob.locator("[name=link]").inputValue(), link);
  await answer(bob);
  await choose(bob, "Open");
  await message(bob, "before bob").getByText("From before you joined").waitFor();
  await gone(bob.locator(".toast"));
  await notice(alice, /bob. joined by a link/);

  await press(alice, "All links");
  await alice.getByText("4 uses left").waitFor();
  await shoot(alice, "links");
  await press(alice, "Revoke");
  await gone(alice.getByText("4 uses left"));
});

test("an admin declines or approves who comes by a link, and a revoked one is refused", async () => {
  await submit(alice, "New group", { Title: "Vetted" });
  await isOpen(alice, "Vetted");
  const join = async (link: string): Promise<void> => {
    await toList(bob);
    await press(bob, "Join by a link");
    await answer(bob, { Link: link });
  };
  const first = await makeLink({ approves: true });
  await press(alice, "Close");
  await join(first);
  await bob.getByText("once an admin has approved").waitFor();
  await alice.getByRole("list", { name: "Asking to join" }).getByText(/@.bob/).waitFor();
  await shoot(alice, "request");
  await press(alice, "Decline bob");
  await gone(alice.getByRole("list", { name: "Asking to join" }));
  await press(alice, "Invite links");
  await press(alice, "Revoke");
  await gone(alice.getByRole("button", { name: "Revoke" }));
  await press(alice, "Close");
  await join(first);
  await bob.getByRole("dialog").getByRole("alert").waitFor();
  await press(bob, "Close");
  assert.equal(await listed(bob, "Vetted").count(), 0);

  const second = await makeLink({ approves: true });
  await press(alice, "Close");
  await join(second);
  await press(alice, "Approve bob");
  await open(bob, "Vetted");
  await composer(bob).waitFor();
  await say(bob, "thanks");
  await hear(alice, "thanks");
});
