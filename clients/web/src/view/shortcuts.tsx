/** The keys that work anywhere in the page, and the list of all. */

import type { JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";

import type { Session } from "../state/session.js";
import { Dialog } from "./parts/dialog.js";

const KEYS = [
  ["Ctrl K", "Search"],
  ["Alt ↑, Alt ↓", "The conversation above or below"],
  ["↑, ↓", "Move within a list, a menu or the messages"],
  ["Enter", "Send, or open the actions of the chosen message"],
  ["Shift Enter", "A new line"],
  ["↑", "With nothing written, edit your last message"],
  ["@", "Mention somebody"],
  ["Esc", "End a reply, an edit or the search"],
];

export function useShortcuts(session: Session): void {
  useLayoutEffect(() => {
    const handle = (event: KeyboardEvent): void => {
      if (document.querySelector("dialog[open]")) return;
      const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if ((event.ctrlKey || event.metaKey) && event.key === "k") {
        session.startSearch(undefined);
      } else if (event.altKey && step !== undefined) {
        const { rows } = session.list;
        const next = rows[rows.findIndex((it) => it.group.id === session.thread?.id) + step];
        if (next) session.open(next.group.id);
      } else {
        return;
      }
      event.preventDefault();
    };
    addEventListener("keydown", handle);
    return () => removeEventListener("keydown", handle);
  }, [session]);
}

export function Shortcuts({ onClose }: { onClose: () => void }): JSX.Element {
  return (
    <Dialog title="Keyboard" onClose={onClose}>
      <dl class="keys">
        {KEYS.map(([keys, effect]) => (
          <>
            <dt>
              <kbd>{keys}</kbd>
            </dt>
            <dd>{effect}</dd>
          </>
        ))}
      </dl>
    </Dialog>
  );
}
