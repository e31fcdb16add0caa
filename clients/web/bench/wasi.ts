/** Runs a program for wasm32-wasip1 in Chromium, with this process's arguments. It has no files. */

import { readFile } from "node:fs/promises";

import { inPage } from "./page.js";
import type * as Program from "./program.js";

const [path = "", ...args] = process.argv.slice(2);
const code = await readFile(path, "base64");

// A page reaches V8's optimising compiler once the code is hot. This starts with it.
await inPage(["--js-flags=--no-liftoff"], async (page) => {
  const { status, output } = await page.evaluate(
    async ([script, code, args]) => ((await import(script)) as typeof Program).run(code, args),
    ["/program.js", code, args] as const,
  );
  process.stdout.write(output);
  process.exitCode = status;
});
