/** Following the device's events. */

import type { Event } from "sheaf-api";

import type { Api } from "./api.js";

type Handler = (event: Event) => void;

/** The name of the lock that the reading tab holds, and of the channel to the others. */
const SHARED = "events";
/** Between tabs: an event, a newcomer's call for the last Connection, or the stream's end. */
type Word = Event | "hello" | "ended";

/** Gives the events from now on, starting with a Connection, until the stream ends. */
export async function follow(api: Api, handle: Handler, signal: AbortSignal): Promise<void> {
  const events = api.readEvents({ follow: true, fromNow: true }, { signal });
  for await (const { event } of events) if (event) handle(event);
}

/**
 * As `follow`, with one stream for all tabs, since a browser makes only six connections to an address.
 * The tab that last came into view reads it, because the browser may freeze the others.
 */
export async function followWithTabs(api: Api, handle: Handler, stop: AbortSignal): Promise<void> {
  // Browsers give locks only to pages on loopback or HTTPS.
  if (!isSecureContext) return follow(api, handle, stop);
  const tabs = new BroadcastChannel(SHARED);
  const tell = (word: Word): void => tabs.postMessage(word);
  /** Ends this tab's present claim to the lock, and its stream if it has one. */
  let claim = new AbortController();
  /** Set while this tab reads. */
  let connection: Event | undefined;
  const over = new AbortController();

  const pass = (event: Event): void => {
    if (event.kind.case === "connection") connection = event;
    tell(event);
    handle(event);
  };

  const ended = new Promise<void>((resolve) => {
    const request = (steal: boolean): void => {
      claim.abort();
      claim = new AbortController();
      connection = undefined;
      const { signal } = claim;
      const lead = async (): Promise<void> => {
        const reading = follow(api, pass, signal);
        await reading.catch(() => undefined);
        if (signal.aborted) return;
        tell("ended");
        resolve(reading);
      };
      // The request fails when another tab steals the lock.
      navigator.locks.request(SHARED, steal ? { steal } : { signal }, lead).catch(() => {
        if (!signal.aborted) request(false);
      });
    };
    tabs.onmessage = ({ data }: MessageEvent<Word>) => {
      if (data === "ended") resolve();
      else if (data !== "hello") handle(data);
      else if (connection) tell(connection);
    };
    const shown = (): void => {
      if (!document.hidden && !connection) request(true);
    };
    document.addEventListener("visibilitychange", shown, { signal: over.signal });
    stop.addEventListener("abort", () => resolve(), { signal: over.signal });
    request(!document.hidden);
    tell("hello");
  });

  try {
    if (!stop.aborted) await ended;
  } finally {
    over.abort();
    claim.abort();
    tabs.close();
  }
}
