import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { basename } from "node:path";

import { Reason } from "../api.js";
import type { Paths } from "../endpoint.js";
import { RefusedError } from "../errors.js";
import { saveInto } from "./folder.js";
import { expandHome } from "./system.js";

export const paths: Paths = {
  async open(given, highWaterMark) {
    const path = expandHome(given);
    const found = await stat(path);
    if (!found.isFile()) throw new RefusedError(Reason.INVALID, `${path} is not a regular file`);
    return {
      name: basename(path),
      size: found.size,
      read: () => createReadStream(path, { highWaterMark }),
    };
  },
  save: (folder, name, bytes) => saveInto(expandHome(folder), name, bytes),
};
