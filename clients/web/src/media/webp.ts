/** WebP files. */

import { type Bytes, type Size, ascii, span, tag, uint32, view } from "./bytes.js";
import { orientationOnly } from "./exif.js";

const HEADER_BYTES = 12;
/** The chunks of the picture, its colours and its animation. */
const NEEDED = new Set(["VP8 ", "VP8L", "ALPH", "ANIM", "ANMF", "ICCP"]);
const HAS_XMP = 0x04;

export function bare(file: Bytes): Bytes[] {
  const parts: Bytes[] = [];
  const add = (type: string, data: Bytes): void => {
    parts.push(ascii(type), uint32(data.length, true), data, new Uint8Array(data.length % 2));
  };
  const end = Math.min(file.length, 8 + view(file).getUint32(4, true));
  for (let at = HEADER_BYTES; at < end;) {
    const [type, data] = [tag(file, at), span(file, at + 8, view(file).getUint32(at + 4, true))];
    if (NEEDED.has(type)) add(type, data);
    if (type === "EXIF") add(type, orientationOnly(data));
    if (type === "VP8X") add(type, data.with(0, view(data).getUint8(0) & ~HAS_XMP));
    at += 8 + data.length + (data.length % 2);
  }
  const length = parts.reduce((sum, it) => sum + it.length, 4);
  return [ascii("RIFF"), uint32(length, true), ascii("WEBP"), ...parts];
}

export function size(file: Bytes): Size {
  const bits = (at: number, skip: number, count: number): number =>
    (view(file).getUint32(at, true) >>> skip) & ((1 << count) - 1);
  switch (tag(file, HEADER_BYTES)) {
    case "VP8X":
      return { width: bits(24, 0, 24) + 1, height: bits(26, 8, 24) + 1 };
    case "VP8L":
      return { width: bits(21, 0, 14) + 1, height: bits(21, 14, 14) + 1 };
    default:
      return { width: bits(26, 0, 14), height: bits(26, 16, 14) };
  }
}
