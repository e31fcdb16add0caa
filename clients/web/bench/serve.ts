/** Gives a library in Chromium its turns at integration-tests/comparison's workloads. */

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename } from "node:path";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

const script = process.argv[2] === "sheaf" ? "/time_sheaf.js" : "/mls.js";
const types = { js: "text/javascript", wasm: "application/wasm" };

const server = createServer(({ url = "" }, response) => {
  // Without these, a page's clock is only good to 100 µs.
  response.setHeader("cross-origin-opener-policy", "same-origin");
  response.setHeader("cross-origin-embedder-policy", "require-corp");
  const type = Object.entries(types).find(([ending]) => url.endsWith(ending))?.[1];
  response.setHeader("content-type", type ?? "text/html");
  if (type === undefined) response.end();
  else void readFile(new URL(basename(url), import.meta.url)).then((it) => response.end(it));
}).listen(0, "127.0.0.1");
await once(server, "listening");

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "chromium" });
const page = await browser.newPage();
await page.goto(`http://localhost:${String((server.address() as AddressInfo).port)}/`);

interface Library {
  default?: () => Promise<void>;
  /** Takes a workload's index. For an empty line, it says what runs. */
  answer: (line: string) => string | Promise<string>;
}

function ask(line: string): Promise<string> {
  return page.evaluate(
    async ([script, line]) => {
      const library = (await import(script)) as Library;
      await library.default?.();
      return library.answer(line);
    },
    [script, line] as const,
  );
}

console.log(`${await ask("")}, in Chromium ${browser.version()}`);
for await (const line of createInterface(process.stdin)) console.log(await ask(line));
await browser.close();
server.close();
