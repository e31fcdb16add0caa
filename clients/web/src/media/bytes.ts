/** Reading the bytes of an image. A read past their end throws a RangeError. */

export type Bytes = Uint8Array<ArrayBuffer>;

export interface Size {
  width: number;
  height: number;
}

export function view(bytes: Bytes): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Unlike `subarray`, it never gives less than was asked for. */
export function span(bytes: Bytes, at: number, length: number): Bytes {
  if (length < 0 || at + length > bytes.length) throw new RangeError("the image is cut short");
  return bytes.subarray(at, at + length);
}

/** The bytes at a place, one character for each. */
export function tag(bytes: Bytes, at: number, length = 4): string {
  return String.fromCharCode(...bytes.subarray(at, at + length));
}

export function ascii(text: string): Bytes {
  return Uint8Array.from(text, (it) => it.charCodeAt(0));
}

export function uint32(value: number, littleEndian = false): Bytes {
  const bytes = new Uint8Array(4);
  view(bytes).setUint32(0, value, littleEndian);
  return bytes;
}

export function concat(parts: Bytes[]): Bytes {
  const whole = new Uint8Array(parts.reduce((sum, it) => sum + it.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}
