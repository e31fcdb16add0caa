import { configureTextEncoding, getTextEncoding } from "@bufbuild/protobuf/wire";

/**
 * Keeps U+FEFF at the start of a text, as protobuf's other runtimes do. This one's decoder drops
 * it, and can be replaced only for the whole process.
 */
export function keepByteOrderMarks(): void {
  const lenient = new TextDecoder("utf-8", { ignoreBOM: true });
  const checking = new TextDecoder("utf-8", { ignoreBOM: true, fatal: true });
  configureTextEncoding({
    ...getTextEncoding(),
    decodeUtf8: (bytes, strict) => (strict === true ? checking : lenient).decode(bytes),
  });
}
