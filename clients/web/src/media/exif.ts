/** Exif data, of which a photo keeps only its orientation. */

import { type Bytes, ascii, concat, tag, view } from "./bytes.js";

/** What stands before the data in a JPEG, and in some files of other formats. */
export const EXIF = "Exif\0\0";
const ORIENTATION = 0x112;
const ENTRY_BYTES = 12;
const UPRIGHT = 1;

/** Gives Exif data that has this data's orientation, and nothing else. */
export function orientationOnly(exif: Bytes): Bytes {
  const tiff = tag(exif, 0, EXIF.length) === EXIF ? exif.subarray(EXIF.length) : exif;
  // A header, and one directory whose one entry is a 16-bit number.
  const entry = Uint8Array.of(1, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation(tiff), 0, 0);
  return concat([ascii("MM\0*\0\0\0\b\0\x01"), entry, new Uint8Array(4)]);
}

function orientation(tiff: Bytes): number {
  const [data, little] = [view(tiff), tag(tiff, 0, 2) === "II"];
  try {
    const directory = data.getUint32(4, little);
    for (let entry = 0; entry < data.getUint16(directory, little); entry++) {
      const at = directory + 2 + entry * ENTRY_BYTES;
      if (data.getUint16(at, little) === ORIENTATION) return data.getUint16(at + 8, little);
    }
  } catch {
    // A viewer ignores damaged data too.
  }
  return UPRIGHT;
}
