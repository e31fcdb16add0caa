import type { Group, Reason } from "./api.js";

/**
 * What this package's errors have in common. An aborted call throws its signal's reason instead,
 * and a local file that cannot be used gives Node's own error.
 */
export class SheafError extends Error {
  override name = "SheafError";
}

/** The call was refused. The message may quote other people: escape it before showing it. */
export class RefusedError extends SheafError {
  override name = "RefusedError";

  constructor(
    /** What a program should go by. */
    readonly reason: Reason,
    message: string,
    /** With `Reason.AMBIGUOUS_GROUP`, the first 10 groups that fit. */
    readonly candidates: readonly Group[] = [],
    /** With `Reason.KEY_REUSED`, the group that the earlier request founded or was sent to. */
    readonly group?: string,
    /** With `Reason.KEY_REUSED`, the id of the earlier message, unless the key founded the group. */
    readonly messageId?: string,
  ) {
    super(message);
  }
}

/** The call got no answer, so it may or may not have taken effect. */
export class OutcomeUnknownError extends SheafError {
  override name = "OutcomeUnknownError";

  constructor(
    cause: Error,
    /** If it sent a message or founded a group: a call with this key cannot make a second one. */
    readonly idempotencyKey?: string,
  ) {
    super(`the outcome of the call is unknown: ${cause.message}`, { cause });
  }
}

/** The client has been closed. The call did nothing. */
export class ClosedError extends SheafError {
  override name = "ClosedError";
}

/** No daemon could be reached. The call did nothing. */
export class UnavailableError extends SheafError {
  override name = "UnavailableError";
}

/** `sheafd` did not start. */
export class StartError extends UnavailableError {
  override name = "StartError";

  constructor(
    message: string,
    /** The last 8,192 characters that it wrote to its standard error. */
    readonly stderr = "",
  ) {
    super(stderr ? `${message}:\n${stderr}` : message);
  }
}

/** There is no `sheafd` to start. The message says how to install it. */
export class NotInstalledError extends StartError {
  override name = "NotInstalledError";
}
