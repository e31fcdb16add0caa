/** Gives a library in Chromium its turns at integration-tests/comparison's workloads. */

import { createInterface } from "node:readline";

import { inPage } from "./page.js";

interface Library {
  default?: () => Promise<void>;
  /** Takes a workload's index. For an empty line, it says what runs. */
  answer: (line: string) => string | Promise<string>;
}

const script = process.argv[2] === "sheaf" ? "/time_sheaf.js" : "/mls.js";

await inPage([], async (page, browser) => {
  const ask = (line: string): Promise<string> =>
    page.evaluate(
      async ([script, line]) => {
        const library = (await import(script)) as Library;
        await library.default?.();
        return library.answer(line);
      },
      [script, line] as const,
    );
  console.log(`${await ask("")}, in ${browser}`);
  for await (const line of createInterface(process.stdin)) console.log(await ask(line));
});
