/** The image formats that the page knows. A file's first bytes tell its format, never its name. */

import { type Bytes, type Size, tag, view } from "./bytes.js";
import * as heif from "./heif.js";
import * as jpeg from "./jpeg.js";
import * as png from "./png.js";
import * as webp from "./webp.js";

export const SIGNATURE_BYTES = 64;

export interface Format {
  mediaType: string;
  signature: RegExp;
  /** Gives the file without its metadata. */
  bare?: (file: Bytes) => Bytes[];
  /** Only a format that has this is ever shown. */
  size?: (file: Bytes) => Size;
}

const FORMATS: Format[] = [
  { mediaType: "image/jpeg", signature: /^\xff\xd8\xff/, bare: jpeg.bare, size: jpeg.size },
  { mediaType: "image/png", signature: /^\x89PNG\r\n/, bare: png.bare, size: png.size },
  { mediaType: "image/webp", signature: /^RIFF.{4}WEBP/s, bare: webp.bare, size: webp.size },
  { mediaType: "image/gif", signature: /^GIF8[79]a/, size: gifSize },
  { mediaType: "image/avif", signature: /^.{4}ftypavi[fs]/s, bare: heif.bare },
  {
    mediaType: "image/heic",
    signature: /^.{4}ftyp(.{4})*(hei[cxms]|hev[cxms]|m[is]f1)/s,
    bare: heif.bare,
  },
];

export function formatOf(file: Bytes): Format | undefined {
  return FORMATS.find((it) => it.signature.test(tag(file, 0, SIGNATURE_BYTES)));
}

/** Whether a file is worth fetching for a preview, by what its sender says of it. */
export function mayShow(mediaType: string): boolean {
  return FORMATS.some((it) => it.size && it.mediaType === mediaType.toLowerCase());
}

/** Browsers widen the stated size to fit the first frame. */
function gifSize(file: Bytes): Size {
  const data = view(file);
  const flags = data.getUint8(10);
  let at = 13 + (flags & 0x80 ? 6 << (flags & 7) : 0);
  while (tag(file, at, 1) === "!") {
    for (at += 2; data.getUint8(at) > 0;) at += 1 + data.getUint8(at);
    at++;
  }
  const number = (place: number): number => data.getUint16(place, true);
  return {
    width: Math.max(number(6), number(at + 1) + number(at + 5)),
    height: Math.max(number(8), number(at + 3) + number(at + 7)),
  };
}
