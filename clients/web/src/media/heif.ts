/**
 * HEIC and AVIF files. They point into themselves by offsets, so metadata is overwritten where it
 * stands.
 */

import { type Bytes, ascii, concat, span, tag, uint32, view } from "./bytes.js";
import { orientationOnly } from "./exif.js";

const NEEDED = new Set(["ftyp", "meta", "mdat", "moov", "moof"]);
/** The types of the items that hold Exif data, XMP and a maker's own notes. */
const REMARKS = new Set(["Exif", "mime", "uri "]);
const SPACE = 0x20;

interface Box {
  type: string;
  /** Its size and its type. */
  header: Bytes;
  content: Bytes;
}

/** It changes `file`. */
export function bare(file: Bytes): Bytes[] {
  for (const box of boxes(file)) {
    // Among the others is the video of a moving photo.
    if (!NEEDED.has(box.type)) blank(box);
    if (box.type === "meta") blankItems(file, boxes(box.content.subarray(4)));
    if (box.type === "moov") blankMovie(box);
  }
  return [file];
}

function blank({ header, content }: Box): void {
  header.set(ascii("free"), 4);
  content.fill(0);
}

function blankMovie({ content }: Box): void {
  for (const box of boxes(content)) {
    if (["udta", "meta", "uuid"].includes(box.type)) blank(box);
    if (box.type === "trak") blankMovie(box);
  }
}

function blankItems(file: Bytes, meta: Box[]): void {
  const find = (type: string): Bytes | undefined => meta.find((it) => it.type === type)?.content;
  for (const box of meta) if (["xml ", "bxml", "uuid"].includes(box.type)) blank(box);
  const [info, places] = [find("iinf"), find("iloc")];
  if (!info || !places) return;
  const types = itemTypes(info);
  for (const { id, method, extents } of locations(places)) {
    const type = types.get(id) ?? "";
    if (!REMARKS.has(type)) continue;
    const source = [file, find("idat")][method];
    if (!source) throw new RangeError("the metadata lies within another item");
    const pieces = extents.map(([at, length]) => span(source, at, length || source.length - at));
    const left = remainder(type, concat(pieces));
    for (const piece of pieces) piece.fill(type === "mime" ? SPACE : 0);
    if (pieces[0] && pieces[0].length >= left.length) pieces[0].set(left);
  }
}

/** What stands in for an item, since some viewers refuse a picture whose metadata does not parse. */
function remainder(type: string, item: Bytes): Bytes {
  if (type !== "Exif") return ascii(type === "mime" ? '<x:xmpmeta xmlns:x="adobe:ns:meta/"/>' : "");
  return concat([uint32(0), orientationOnly(item.subarray(4 + view(item).getUint32(0)))]);
}

function itemTypes(info: Bytes): Map<number, string> {
  const entries = boxes(info.subarray(info[0] === 0 ? 6 : 8)).map(({ content }) => {
    const read = reader(content);
    const version = read(4) >>> 24;
    const idBytes = version < 3 ? 2 : 4;
    // The first two versions have no type, and describe only metadata.
    return [read(idBytes), version < 2 ? "mime" : tag(content, 6 + idBytes)] as const;
  });
  return new Map(entries);
}

interface Location {
  id: number;
  /** 0 if the offsets are within the file, and 1 if they are within the box "idat". */
  method: number;
  extents: [offset: number, length: number][];
}

function* locations(places: Bytes): Generator<Location> {
  const read = reader(places);
  const [version, sizes] = [read(4) >>> 24, read(2)];
  const [offsetBytes, lengthBytes, baseBytes] = [sizes >> 12, (sizes >> 8) & 15, (sizes >> 4) & 15];
  const [indexBytes, idBytes] = [version > 0 ? sizes & 15 : 0, version < 2 ? 2 : 4];
  for (let left = read(idBytes); left > 0; left--) {
    const [id, method] = [read(idBytes), version > 0 ? read(2) & 15 : 0];
    read(2);
    const base = read(baseBytes);
    const extents = Array.from({ length: read(2) }, (): [number, number] => {
      read(indexBytes);
      return [base + read(offsetBytes), read(lengthBytes)];
    });
    yield { id, method, extents };
  }
}

function boxes(bytes: Bytes): Box[] {
  const all = [];
  for (let at = 0; at + 8 <= bytes.length;) {
    const stated = view(bytes).getUint32(at);
    const header = span(bytes, at, stated === 1 ? 16 : 8);
    const size = stated === 1 ? Number(view(header).getBigUint64(8)) : stated || bytes.length - at;
    const content = span(bytes, at + header.length, size - header.length);
    all.push({ type: tag(header, 4), header, content });
    at += size;
  }
  return all;
}

/** Gives big-endian numbers of so many bytes, one after the other. */
function reader(bytes: Bytes): (length: number) => number {
  let at = 0;
  return (length) => span(bytes, (at += length) - length, length).reduce((a, b) => a * 256 + b, 0);
}
