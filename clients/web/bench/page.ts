/** An empty page in Chromium, which can fetch the files beside the running script. */

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename } from "node:path";

import { chromium, type Page } from "playwright-core";

const TYPES = { js: "text/javascript", wasm: "application/wasm" };

/** `work` also gets the browser's name and version. */
export async function inPage(
  flags: string[],
  work: (page: Page, browser: string) => Promise<void>,
): Promise<void> {
  const server = createServer(({ url = "" }, response) => {
    // Without these, a page's clock is only good to 100 µs.
    response.setHeader("cross-origin-opener-policy", "same-origin");
    response.setHeader("cross-origin-embedder-policy", "require-corp");
    const type = Object.entries(TYPES).find(([ending]) => url.endsWith(ending))?.[1];
    response.setHeader("content-type", type ?? "text/html");
    if (type === undefined) response.end();
    else void readFile(new URL(basename(url), import.meta.url)).then((it) => response.end(it));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? "chromium",
    args: ["--disable-gpu", "--disable-quic", "--no-proxy-server", ...flags],
  });
  try {
    const page = await browser.newPage();
    await page.goto(`http://localhost:${String((server.address() as AddressInfo).port)}/`);
    await work(page, `Chromium ${browser.version()}`);
  } finally {
    await browser.close();
    server.close();
  }
}
