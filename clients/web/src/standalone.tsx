/** The page that is a device of its own. */

import { render } from "preact";
import { open } from "sheaf-client";

import { start } from "./start.js";
import { explain } from "./state/api.js";
import { Splash } from "./view/gate.js";

render(<Splash>Starting…</Splash>, document.body);
open("chat").then(
  (device) => start(() => ({ api: device.api, device, peers: () => Promise.resolve([]) })),
  (error: unknown) => render(<Splash>{explain(error)}</Splash>, document.body),
);
