/** PNG files. */

import { buf as crc32 } from "crc-32";

import { type Bytes, type Size, ascii, concat, span, tag, uint32, view } from "./bytes.js";
import { orientationOnly } from "./exif.js";

const SIGNATURE_BYTES = 8;
/** The chunks of the picture, its colours and its animation. */
const NEEDED = new Set(
  "IHDR CgBI PLTE IDAT IEND tRNS bKGD pHYs sBIT gAMA cHRM sRGB iCCP cICP mDCV cLLI acTL fcTL fdAT".split(
    " ",
  ),
);

export function bare(file: Bytes): Bytes[] {
  const parts = [file.subarray(0, SIGNATURE_BYTES)];
  for (let at = SIGNATURE_BYTES, type = ""; type !== "IEND" && at < file.length;) {
    const chunk = span(file, at, 12 + view(file).getUint32(at));
    type = tag(chunk, 4);
    if (NEEDED.has(type)) parts.push(chunk);
    if (type === "eXIf") {
      const named = concat([ascii(type), orientationOnly(chunk.subarray(8, -4))]);
      parts.push(uint32(named.length - 4), named, uint32(crc32(named)));
    }
    at += chunk.length;
  }
  return parts;
}

export function size(file: Bytes): Size {
  if (tag(file, 12) !== "IHDR") throw new RangeError("the image has no header");
  return { width: view(file).getUint32(16), height: view(file).getUint32(20) };
}
