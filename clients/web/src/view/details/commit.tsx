/** A commit, with what its committer uploaded and what this device downloaded. */

import type { JSX } from "preact";
import type { Event_Changed } from "sheaf-api";

import { count } from "../../words/amounts.js";
import { type Who, commit } from "../../words/events.js";
import { isolate } from "../../words/text.js";

export function Commit({ change, who }: { change: Event_Changed; who: Who }): JSX.Element {
  const { uploaded, downloaded } = change;
  return (
    <section class="commit" aria-label={`Epoch ${String(change.epoch)}`}>
      <strong>{commit(change, who)}</strong>
      <div class="bytes">
        <span>Uploaded</span>
        {uploaded === undefined ? (
          <span class="unknown">only {isolate(who(change.by))} knows the welcome's size</span>
        ) : (
          <Amount kind="uploaded" bytes={uploaded} whole={uploaded} />
        )}
        <span>You downloaded</span>
        <Amount kind="downloaded" bytes={downloaded} whole={uploaded} />
      </div>
    </section>
  );
}

interface AmountProps {
  kind: "uploaded" | "downloaded";
  bytes: bigint;
  whole: bigint | undefined;
}

function Amount({ kind, bytes, whole }: AmountProps): JSX.Element {
  const percent = whole ? Math.min(100, (100 * Number(bytes)) / Number(whole)) : undefined;
  return (
    <>
      <span class={`track ${kind}`}>
        {percent !== undefined && <span style={{ width: `${percent.toFixed(1)}%` }} />}
      </span>
      <data class={kind} value={String(bytes)}>
        {count(bytes, "byte")}
      </data>
    </>
  );
}
