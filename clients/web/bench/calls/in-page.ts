/** The part of browser.ts that runs in the page. */

import { type Client, open } from "sheaf-client";

import { answer, report } from "./table.js";

let client: Client | undefined;

/** The first line is a link. The home is then opened anew, and that is timed. */
export async function take(line: string): Promise<string> {
  if (client) return answer(client, line);
  const linking = await open("bench");
  await linking.account.joinLink(line, { confirm: () => true });
  await linking.sync();
  await linking.close();
  const start = performance.now();
  client = await open("bench");
  return report(start);
}
