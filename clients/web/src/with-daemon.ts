/** The page that `sheafd --web` serves. */

import { start } from "./start.js";
import { daemon } from "./state/daemon.js";

start(daemon);
