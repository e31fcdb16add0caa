// What holds for the API's messages on every kind of connection.

import { fromBinary } from "@bufbuild/protobuf";

import { Reason, RefusalSchema } from "./api.js";
import { RefusedError } from "./errors.js";
import { keepByteOrderMarks } from "./text.js";

keepByteOrderMarks();

export const REQUEST_BYTES = 4 << 20;

export function tooLarge(): RefusedError {
  return new RefusedError(Reason.LIMIT, "a request has at most 4 MiB");
}

/** Gives nothing if the refusal has no reason, since the call may then have taken effect. */
export function decodeRefusal(bytes: Uint8Array, message: string): RefusedError | undefined {
  const { reason, candidates, group, messageId } = fromBinary(RefusalSchema, bytes);
  if (reason === Reason.UNSPECIFIED) return undefined;
  return new RefusedError(reason, message, candidates, group || undefined, messageId);
}
