/** A photo leaves without its location, and without any other metadata. */

import { SIGNATURE_BYTES, formatOf } from "./formats.js";

/** A photo is cleaned in memory. */
const MOST_BYTES = 256 << 20;

/** Gives a photo with the same pixels, colours and orientation, and any other file as it is. */
export async function withoutMetadata(file: File): Promise<File> {
  const format = formatOf(new Uint8Array(await file.slice(0, SIGNATURE_BYTES).arrayBuffer()));
  if (!format?.bare) return file;
  if (file.size > MOST_BYTES) throw new Error("a photo may have at most 256 MiB");
  const bytes = new Uint8Array(await file.arrayBuffer());
  try {
    return new File(format.bare(bytes), file.name, { type: format.mediaType });
  } catch (cause) {
    throw new Error("the photo is damaged, so its location cannot be removed", { cause });
  }
}
