/** JPEG files. */

import { type Bytes, type Size, ascii, concat, span, tag, view } from "./bytes.js";
import { EXIF, orientationOnly } from "./exif.js";

const [END, SCAN, APP0, APP1, APP2, APP14, COMMENT] = [0xd9, 0xda, 0xe0, 0xe1, 0xe2, 0xee, 0xfe];
/** The applications' segments that decide what the picture looks like, and how each starts. */
const NEEDED = new Map([
  [APP0, "JFIF\0"],
  [APP2, "ICC_PROFILE\0"],
  [APP14, "Adobe"],
]);
const FRAMES = new Set([0xc0, 0xc1, 0xc2]);

/** It leaves out what follows the picture too, where phones put further pictures and a video. */
export function bare(file: Bytes): Bytes[] {
  const parts = [file.subarray(0, 2)];
  for (const { marker, bytes } of segments(file)) {
    const needed = NEEDED.get(marker);
    if (marker === APP1 && tag(bytes, 4, EXIF.length) === EXIF) {
      const exif = concat([ascii(EXIF), orientationOnly(bytes.subarray(4))]);
      parts.push(Uint8Array.of(0xff, APP1, 0, exif.length + 2), exif);
    } else if (needed === undefined ? !isRemark(marker) : tag(bytes, 4, needed.length) === needed) {
      parts.push(bytes);
    }
  }
  return [...parts, Uint8Array.of(0xff, END)];
}

export function size(file: Bytes): Size {
  for (const { marker, bytes } of segments(file)) {
    if (!FRAMES.has(marker)) continue;
    return { width: view(bytes).getUint16(7), height: view(bytes).getUint16(5) };
  }
  throw new RangeError("the image has no frame");
}

function isRemark(marker: number): boolean {
  return marker === COMMENT || (marker & 0xf0) === APP0;
}

/** The segments between the start and the end of the picture. A scan's includes its data. */
function* segments(file: Bytes): Generator<{ marker: number; bytes: Bytes }> {
  for (let at = nextMarker(file, 2); at < file.length;) {
    const marker = view(file).getUint8(at + 1);
    if (marker === END) return;
    const end = at + 2 + view(file).getUint16(at + 2);
    const next = nextMarker(file, end);
    yield { marker, bytes: span(file, at, (marker === SCAN ? Math.max(end, next) : end) - at) };
    at = next;
  }
}

/** Passes over padding, and over a scan's escaped bytes and restart markers. */
function nextMarker(file: Bytes, from: number): number {
  for (let at = file.indexOf(0xff, from); at >= 0; at = file.indexOf(0xff, at + 1)) {
    const code = file[at + 1] ?? 0;
    if (code !== 0 && code !== 0xff && (code & 0xf8) !== 0xd0) return at;
  }
  return file.length;
}
