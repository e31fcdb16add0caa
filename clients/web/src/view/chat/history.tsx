/** A conversation's rows, and below them the messages that the daemon does not have yet. */

import { Fragment, type JSX } from "preact";
import { useState } from "preact/hooks";
import { type Event, SkipReason } from "sheaf-api";

import { type Row, rowKey } from "../../state/timeline.js";
import { count, day, sameDay } from "../../words/amounts.js";
import { news, warning } from "../../words/events.js";
import { verify } from "../details/safety.js";
import type { OpenProps } from "../page.js";
import { arrows } from "../parts/hooks.js";
import { Icon } from "../parts/icon.js";
import { Bubble } from "./message.js";
import { useScroll } from "./scroll.js";
import { UnsentBubble } from "./unsent.js";

/** Within this many pixels of either end, a wheel or a finger brings further rows. */
const NEAR_EDGE = 400;

export function History(props: OpenProps): JSX.Element {
  const { page, thread, group } = props;
  const { session, desk } = page;
  const { timeline } = thread;
  const scroller = useScroll(timeline, () => session.refresh());
  const extend = (direction: "earlier" | "later"): void => {
    timeline.extend(direction);
    session.refresh();
  };
  const nearEdge = (): void => {
    if (!scroller.current) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller.current;
    if (timeline.hasEarlier && scrollTop < NEAR_EDGE) extend("earlier");
    if (timeline.hasLater && scrollHeight - scrollTop - clientHeight < NEAR_EDGE) extend("later");
  };
  const toEnd = (): void => {
    timeline.jumpToEnd();
    session.onChange();
    session.refresh();
  };

  // Tab stops at one message, and the arrow keys lead to the others.
  const [focused, setFocused] = useState<string>();
  const { messages, rows } = timeline;
  const shown = new Set(messages.map((it) => it.id));
  const stop = focused !== undefined && shown.has(focused) ? focused : messages.at(-1)?.id;
  const unsent = desk.outbox.of(group.id).filter(({ id }) => id === undefined || !shown.has(id));
  return (
    <>
      <div
        class="history"
        role="log"
        ref={scroller}
        onWheel={nearEdge}
        onTouchMove={nearEdge}
        onKeyDown={arrows("article[tabindex]")}
      >
        {timeline.hasEarlier && (
          <button class="button further" onClick={() => extend("earlier")}>
            Show earlier
          </button>
        )}
        {rows.map((row, index) => {
          const above = rows[index - 1];
          const newDay = !above || !sameDay(timeOf(above), timeOf(row));
          const unread = rowKey(row) === timeline.unreadFrom;
          const previous =
            above && "message" in above && !newDay && !unread ? above.message : undefined;
          return (
            <Fragment key={rowKey(row)}>
              {newDay && <p class="day">{day(timeOf(row))}</p>}
              {unread && <p class="unread-line">Unread</p>}
              {"message" in row ? (
                <Bubble
                  {...props}
                  message={row.message}
                  previous={previous}
                  tabIndex={row.message.id === stop ? 0 : -1}
                  onFocus={setFocused}
                />
              ) : (
                <Notice {...props} event={row.event} />
              )}
            </Fragment>
          );
        })}
        {timeline.hasLater && (
          <button class="button further" onClick={() => extend("later")}>
            Show later
          </button>
        )}
        {unsent.map((it) => (
          <UnsentBubble key={it.idempotencyKey} {...props} message={it} />
        ))}
      </div>
      {!timeline.atEnd &&
        (group.unread > 0n ? (
          <button class="button primary news" onClick={toEnd}>
            {count(group.unread, "new message")}
          </button>
        ) : (
          <button class="round to-end" aria-label="To the end" onClick={toEnd}>
            <Icon name="down" />
          </button>
        ))}
    </>
  );
}

function timeOf(row: Row): bigint {
  return "message" in row ? row.message.time : row.event.time;
}

function Notice({ page, thread, group, event }: OpenProps & { event: Event }): JSX.Element {
  const { kind } = event;
  const text = news(event, thread.who);
  return (
    <p class={text === undefined ? "notice warn" : "notice"}>
      {text ?? warning(event)}
      {kind.case === "notAdded" && kind.value.reason === SkipReason.KEY_CHANGED && (
        <button
          class="button"
          onClick={() => verify(page, kind.value.name, group.direct !== undefined)}
        >
          Verify
        </button>
      )}
    </p>
  );
}
