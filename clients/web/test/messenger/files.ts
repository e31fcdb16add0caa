/** Files and photos. Each of test/photos is 128 by 64, turned a quarter, and has "Hideout" as its place. */

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { test } from "node:test";

import type { Locator } from "playwright-core";

import { until } from "../realm.js";
import { choose, composer, message } from "../scene.js";
import { hear, press, say, shoot } from "../stage.js";
import { MOST_FILE_BYTES, alice, bob, downloaded, found, gone, realm } from "./cast.js";

/** The Exif entry that turns a picture a quarter to the right. */
const TURNED = Buffer.from("011200030000000100060000", "hex");

async function pick(files: Record<string, Buffer>): Promise<void> {
  const paths = Object.keys(files).map((it) => realm.path(it));
  for (const [name, bytes] of Object.entries(files)) await writeFile(realm.path(name), bytes);
  const [chooser] = await Promise.all([
    alice.waitForEvent("filechooser"),
    press(alice, "Attach a file"),
  ]);
  await chooser.setFiles(paths);
}

async function send(files: Record<string, Buffer>, caption: string): Promise<void> {
  await pick(files);
  await alice
    .locator(".tray li")
    .nth(Object.keys(files).length - 1)
    .waitFor();
  await say(alice, caption);
}

/** The file of this name, as bob's device has it. */
async function received(name: string): Promise<Buffer> {
  const path = realm.path(`received-${name}`);
  await until(async () => {
    const messages = await realm.sheaf("bob", "history", "Files");
    const sent = messages.find((it) => (it.attachment as { name: string } | null)?.name === name);
    await realm.sheaf("bob", "save", "Files", String(sent?.id), path);
  });
  return readFile(path);
}

function canvas(name: string): Locator {
  return bob.getByLabel(`View ${name}`).locator("canvas");
}

test("a file shows its progress and arrives whole, and one that is too large is refused", async () => {
  await found("Files");
  const bytes = randomBytes(15_000_000);
  await alice.evaluate(() => {
    new MutationObserver(() => {
      if (document.querySelector("progress")?.value) document.body.dataset.progress = "seen";
    }).observe(document.body, { childList: true, subtree: true, attributeFilter: ["value"] });
  });
  await send({ "route.gpx": bytes, "empty.txt": Buffer.of() }, "the route");
  await bob.getByText("empty.txt").first().waitFor({ state: "attached" });
  const path = await downloaded(bob, () => message(bob, "the route").getByText("15 MB").click());
  assert.ok(bytes.equals(await readFile(path)));
  assert.equal(await alice.locator("body").getAttribute("data-progress"), "seen");
  await gone(alice.locator("progress"));

  await send({ "film.bin": Buffer.alloc(MOST_FILE_BYTES + 1) }, "too much");
  await alice.locator(".refused").getByText(/bytes/).waitFor();
  await press(alice, "Discard");
});

test("a photo leaves without its location, and keeps its pixels and its orientation", async () => {
  const photos: Record<string, Buffer> = {};
  for (const it of ["jpg", "png", "webp", "heic", "avif"]) {
    photos[`photo.${it}`] = await readFile(`test/photos/photo.${it}`);
  }
  // As a phone appends a second picture, and under a name that does not tell.
  const { "photo.jpg": jpeg = assert.fail() } = photos;
  photos["moving.bin"] = Buffer.concat([jpeg, jpeg]);
  await send(photos, "from the trip");
  for (const [name, before] of Object.entries(photos)) {
    const after = await received(name);
    assert.deepEqual([before.includes("Hideout"), after.includes("Hideout")], [true, false], name);
    assert.ok(after.includes(TURNED), name);
    if (/heic|avif/.test(name)) {
      // The boxes that describe the picture may turn it too.
      const boxes = before.indexOf("mdat");
      assert.ok(boxes > 0 && after.length === before.length, name);
      assert.deepEqual(after.subarray(0, boxes), before.subarray(0, boxes), name);
    }
    if (name === "photo.heic") continue;
    const [was, is] = await alice.evaluate(
      (files) =>
        Promise.all(
          files.map(async (bytes) => {
            const image = await createImageBitmap(new Blob([Uint8Array.from(bytes)]));
            const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
            context?.drawImage(image, 0, 0);
            return context?.getImageData(0, 0, image.width, image.height).data.join();
          }),
        ),
      [Array.from(before), Array.from(after)],
    );
    assert.ok(was && was === is, name);
  }
  await canvas("photo.jpg").waitFor();
  assert.equal(await canvas("photo.jpg").getAttribute("width"), "64");
  await canvas("photo.webp").click();
  await bob.locator(".viewer canvas").waitFor();
  await shoot(bob, "phone-viewer");

  await pick({ "cut.png": photos["photo.png"]?.subarray(0, 100) ?? assert.fail() });
  await alice.getByText(/cut\.png.*damaged, so its location cannot be removed/).waitFor();
  assert.equal(await alice.locator(".tray").count(), 0);
});

test("a file can be pasted or dropped", async () => {
  await composer(alice).evaluate((field) => {
    const carrying = (name: string): DataTransfer => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([name], name));
      return transfer;
    };
    field.dispatchEvent(new ClipboardEvent("paste", { clipboardData: carrying("pasted") }));
    field.dispatchEvent(
      new DragEvent("drop", { dataTransfer: carrying("dropped"), bubbles: true }),
    );
  });
  await alice.locator(".tray li").nth(1).waitFor();
  await shoot(alice, "tray");
  await press(alice, "Send");
  for (const it of ["pasted", "dropped"]) assert.equal(String(await received(it)), it);
});

test("a file that a reload has cut off is not lost in silence", async () => {
  await alice.route("**/SendAttachment", () => undefined, { times: 1 });
  await Promise.all([
    alice.waitForRequest("**/SendAttachment"),
    send({ "late.txt": Buffer.of(1) }, "its text"),
  ]);
  await alice.reload();
  await alice.getByText("The page no longer has this file.").waitFor();
  await press(alice, "Edit");
  await gone(alice.locator(".refused"));
  assert.equal(await composer(alice).inputValue(), "its text");
  await composer(alice).fill("");
});

test("no preview is made of markup, of a huge image or in an invitation", async () => {
  const png = await readFile("test/photos/photo.png");
  const huge = Buffer.from(
    "GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x10\x27\x10\x27\x80\0\0\0\0\0\0\x02\x02D\x01\0;",
    "latin1",
  );
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="alert(1)"/>`;
  const fromCarol = async (
    group: string,
    name: string,
    bytes: Buffer | string,
    type: string,
  ): Promise<void> => {
    await writeFile(realm.path(name), bytes);
    await realm.sheaf(
      "carol",
      "send",
      group,
      name,
      "--file",
      realm.path(name),
      "--media-type",
      type,
    );
  };
  for (const [name, bytes, type] of [
    ["honest.svg", svg, "image/svg+xml"],
    ["lying.png", svg, "image/png"],
    ["huge.gif", huge, "image/gif"],
  ] as const) {
    await fromCarol("Files", name, bytes, type);
    await message(alice, name).locator("button.file").waitFor();
  }

  await fromCarol("@alice", "stranger.png", png, "image/png");
  await choose(alice, "carol");
  await hear(alice, "stranger.png");
  assert.equal(await alice.locator(".preview").count(), 0);
  await press(alice, "Accept");
  await alice.locator(".preview canvas").waitFor();
});
