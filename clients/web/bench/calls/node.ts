/** Makes the calls of `sheaf-load calls` under Node.js. */

import { createInterface } from "node:readline";

import { open } from "sheaf-client";

import { answer, report } from "./table.js";

const start = performance.now();
const client = await open(process.argv[2] ?? "");
console.log(report(start));
for await (const line of createInterface(process.stdin)) console.log(await answer(client, line));
await client.close();
