// The worker's entry point. It opens one home, and serves every tab of the origin.

import load, { Home } from "../../wasm/sheaf_web.js";
import type { Command, Report } from "./frames.js";
import { hold, homeLock, newServerLock } from "./locks.js";
import { asFailure, serve } from "./server.js";

let opened: Home | undefined;

async function obey(command: Command): Promise<Report> {
  if (command.kind !== "open") {
    await (command.kind === "load" ? load() : opened?.close());
    return { kind: "done" };
  }
  if (!(await hold(homeLock(command.home)))) return { kind: "taken" };
  const home = (opened = await Home.open(command.home, command.passphrase));
  const name = newServerLock(command.home);
  new BroadcastChannel(name).onmessage = (event: MessageEvent<string>) => {
    serve(home, event.data);
  };
  await hold(name);
  return { kind: "done" };
}

addEventListener("message", (event: MessageEvent<Command>) => {
  void obey(event.data)
    .catch((error: unknown): Report => ({ kind: "failed", ...asFailure(error) }))
    .then((report) => {
      postMessage(report);
    });
});

// After a panic the module cannot be trusted. The tab hears of it, and ends this worker.
addEventListener("unhandledrejection", (event) => {
  reportError(event.reason);
});
