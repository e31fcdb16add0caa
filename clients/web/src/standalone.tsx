/** The page that is a device of its own. */

import { render } from "preact";
import { type Client as Device, RefusedError, open } from "sheaf-client";

import { start } from "./start.js";
import { type Host, explain } from "./state/api.js";
import { follow } from "./state/events.js";
import { Splash } from "./view/account/gate.js";

function host(device: Device): Host {
  return {
    api: device.api,
    inBrowser: true,
    sendFile: (message, file, signal) =>
      device.attachments.send(message.group, file, { ...message, signal }),
    restore: (archive, passphrase) => device.history.restore(archive, passphrase),
    peers: () => Promise.resolve([]),
    follow: (handle, signal) => follow(device.api, handle, signal),
    refusal: (error) => (error instanceof RefusedError ? error.reason : undefined),
  };
}

render(<Splash>Starting…</Splash>, document.body);
open("chat").then(
  (device) => start(() => host(device)),
  (error: unknown) => render(<Splash>{explain(error)}</Splash>, document.body),
);
