/** A conversation's rows, and below them the messages that the daemon does not have yet. */

import type { JSX } from "preact";
import { type Event, type Message, SkipReason } from "sheaf-api";

import { rowKey } from "../state/thread.js";
import { closed, count, news, warning } from "../words.js";
import { Commit } from "./commit.js";
import { Bubble } from "./message.js";
import type { OpenProps, Page } from "./page.js";
import { useScroll } from "./scroll.js";
import { UnsentBubble } from "./unsent.js";

export function History({ page, thread, group }: OpenProps): JSX.Element {
  const { session, desk } = page;
  const scroller = useScroll(thread, () => session.refresh());
  const writable = closed(group) === undefined;
  const reply = ({ id }: Message): void => {
    desk.drafts.change(group.id, { replyTo: id });
    session.onChange();
  };

  const messages = thread.rows.map((row) => ("message" in row ? row.message : undefined));
  const byId = new Map(messages.map((it) => [it?.id, it]));
  const unsent = desk.outbox.of(group.id).filter(({ id }) => id === undefined || !byId.has(id));
  return (
    <>
      <div class="history" role="log" ref={scroller}>
        {thread.hasEarlier && (
          <button
            class="button earlier"
            onClick={() => {
              thread.extend();
              session.refresh();
            }}
          >
            Show earlier
          </button>
        )}
        {thread.rows.map((row, index) =>
          "message" in row ? (
            <Bubble
              key={rowKey(row)}
              page={page}
              message={row.message}
              previous={messages[index - 1]}
              quoted={byId.get(row.message.replyTo ?? "")}
              onReply={writable ? reply : undefined}
            />
          ) : (
            <Notice key={rowKey(row)} page={page} event={row.event} />
          ),
        )}
        {unsent.map((it) => (
          <UnsentBubble
            key={it.idempotencyKey}
            page={page}
            message={it}
            quoted={byId.get(it.replyTo ?? "")}
            writable={writable}
          />
        ))}
      </div>
      {!thread.atEnd && group.unread > 0n && (
        <button
          class="button primary news"
          onClick={() => scroller.current?.scrollTo(0, scroller.current.scrollHeight)}
        >
          {count(group.unread, "new message")}
        </button>
      )}
    </>
  );
}

function Notice({ page, event }: { page: Page; event: Event }): JSX.Element {
  const { kind } = event;
  if (kind.case === "changed") return <Commit change={kind.value} />;
  const text = news(event);
  return (
    <p class={text === undefined ? "notice warn" : "notice"}>
      {text ?? warning(event)}
      {kind.case === "notAdded" && kind.value.reason === SkipReason.KEY_CHANGED && (
        <button
          class="button"
          onClick={() => {
            const invite = page.session.thread?.group?.direct !== undefined;
            page.ask({ kind: "verify", name: kind.value.name, invite });
          }}
        >
          Verify
        </button>
      )}
    </p>
  );
}
