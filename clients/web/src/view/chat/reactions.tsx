/** A message's reactions, and those that its menu offers. */

import type { JSX } from "preact";
import type { Message } from "sheaf-api";

import { names } from "../../words/names.js";
import type { OpenProps, Page } from "../page.js";

const OFFERED = ["👍", "❤️", "😂", "😮", "😢", "🎉"];

function toggle({ session }: Page, { group, id, reactions }: Message, emoji: string): void {
  const remove = reactions.some((it) => it.own && it.emoji === emoji);
  void session.act(session.api.react({ group, message: id, emoji, remove }));
}

export function Reactions(
  props: OpenProps & { message: Message; tabIndex: number },
): JSX.Element | null {
  const { page, thread, message, tabIndex } = props;
  if (message.reactions.length === 0) return null;
  return (
    <div class="reactions">
      {message.reactions.map(({ emoji, own, by, count }) => (
        <button
          key={emoji}
          class="reaction"
          tabIndex={tabIndex}
          aria-pressed={own}
          title={names(by.map(thread.who))}
          onClick={() => toggle(page, message, emoji)}
        >
          <bdi>{emoji}</bdi> {String(count)}
        </button>
      ))}
    </div>
  );
}

export function QuickReactions({ page, message }: { page: Page; message: Message }): JSX.Element {
  return (
    <div class="offered">
      {OFFERED.map((emoji) => (
        <button key={emoji} class="round" onClick={() => toggle(page, message, emoji)}>
          {emoji}
        </button>
      ))}
    </div>
  );
}
