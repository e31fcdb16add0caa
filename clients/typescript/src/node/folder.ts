import { randomUUID } from "node:crypto";
import { mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";

import { hasCode } from "./system.js";

/** With the extension and a number, this stays within a file name's 255 bytes. */
const STEM_BYTES = 200;
const EXTENSION_BYTES = 32;
/** Finds ".tar.gz" and ".sql.zst.age" as well as ".png". */
const EXTENSION =
  /(\.[a-z][a-z0-9]{0,4}(\.(gz|bz2|xz|zst|br|lz4?|gpg|age))+|\.tar\.[^.]+|\.[^.]+)$/i;

/** Writes a new private file in `folder`, and gives its path. It gets its name once it is whole. */
export async function saveInto(
  folder: string,
  name: string,
  bytes: AsyncIterable<Uint8Array>,
): Promise<string> {
  await mkdir(folder, { recursive: true });
  const partial = join(folder, `.sheaf-${randomUUID()}.part`);
  const file = await open(partial, "wx", 0o600);
  try {
    await writeFile(file, bytes);
    await file.sync();
    const path = await reserve(folder, name);
    await rename(partial, path);
    return path;
  } finally {
    await file.close();
    await rm(partial, { force: true });
  }
}

/** Makes an empty file under the first free name. A hard link would not work on FAT. */
async function reserve(folder: string, name: string): Promise<string> {
  const { stem, extension } = harmless(name);
  for (let taken = 0; ; taken++) {
    const path = join(folder, `${stem}${taken ? ` (${String(taken)})` : ""}${extension}`);
    try {
      await writeFile(path, "", { flag: "wx", mode: 0o600 });
      return path;
    } catch (error) {
      if (!hasCode(error, "EEXIST")) throw error;
    }
  }
}

/** One visible component of a path, whatever the daemon made of the name. */
function harmless(name: string): { stem: string; extension: string } {
  const last = name.split(/[/\\]/).at(-1) ?? "";
  const whole = last.replace(/[\p{Cc}\p{Bidi_Control}]/gu, "_").replace(/^[\s.-]+/, "");
  const found = EXTENSION.exec(whole)?.[0] ?? "";
  const extension = Buffer.byteLength(found) <= EXTENSION_BYTES ? found : "";
  const stem = whole.slice(0, whole.length - extension.length);
  const { read } = new TextEncoder().encodeInto(stem, new Uint8Array(STEM_BYTES));
  return { stem: stem.slice(0, read) || "attachment", extension };
}
