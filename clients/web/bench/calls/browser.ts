/** Makes the calls of `sheaf-load calls` in Chromium. Its argument is a link, and not a home. */

import { createInterface } from "node:readline";

import { inPage } from "../page.js";
import type * as InPage from "./in-page.js";

await inPage([], async (page) => {
  const ask = (line: string): Promise<string> =>
    page.evaluate(async ([script, line]) => ((await import(script)) as typeof InPage).take(line), [
      "/in-page.js",
      line,
    ] as const);
  console.log(await ask(process.argv[2] ?? ""));
  for await (const line of createInterface(process.stdin)) console.log(await ask(line));
});
