/** The middle pane: a conversation's history, and the way to add to it. */

import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Event, type Group, GroupStatus, type Message } from "sheaf-api";

import type { Thread } from "../state/thread.js";
import { closed, count, isolate, names, news, title, warning } from "../words.js";
import { Commit } from "./commit.js";
import { Composer } from "./composer.js";
import { Bubble } from "./message.js";
import type { OpenProps, Page } from "./page.js";
import { Avatar, Icon, IconButton } from "./parts.js";

/** The history scrolls to new rows by itself while it is within this many pixels of the end. */
const NEAR_END = 60;

export function Conversation({ page, thread, group }: OpenProps): JSX.Element {
  const { session, show } = page;
  const [replyTo, setReplyTo] = useState<Message>();
  const typing = [...thread.typing.keys()];
  const ended = closed(group);
  const offline = session.offline && `Offline: ${isolate(session.offline)}`;
  const trouble = session.trouble ?? offline;
  return (
    <main class="chat">
      <header class="bar">
        <IconButton
          icon="back"
          label="Conversations"
          class="to-list"
          onClick={() => show("list")}
        />
        <Avatar name={title(group)} square={group.direct === undefined} />
        <div class="lines">
          <h2 dir="auto">{title(group)}</h2>
          <small>
            {typing.length > 0
              ? `${names(typing)} ${typing.length > 1 ? "are" : "is"} typing…`
              : `${count(group.memberCount, "member")} · epoch ${String(group.epoch)}`}
          </small>
        </div>
        <span class="badge">
          <Icon name="lock" /> End-to-end encrypted
        </span>
        <IconButton
          icon="info"
          label="Details"
          class="to-details"
          onClick={() => show("details")}
        />
      </header>
      {trouble !== undefined && (
        <p class="banner warn" role="status">
          {trouble}
        </p>
      )}
      <History page={page} thread={thread} onReply={ended === undefined ? setReplyTo : undefined} />
      {group.status === GroupStatus.REQUEST && <Invitation page={page} group={group} />}
      {ended === undefined ? (
        <Composer session={session} group={group.id} replyTo={replyTo} setReplyTo={setReplyTo} />
      ) : (
        <p class="banner">{ended}</p>
      )}
    </main>
  );
}

interface HistoryProps {
  page: Page;
  thread: Thread;
  onReply: ((message: Message) => void) | undefined;
}

function History({ page, thread, onReply }: HistoryProps): JSX.Element {
  const { session } = page;
  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const follow = (): void => {
    if (following.current) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  };
  useLayoutEffect(follow);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(follow);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, []);

  const messages = thread.rows.map((row) => ("message" in row ? row.message : undefined));
  const byId = new Map(messages.map((it) => [it?.id, it]));
  return (
    <div
      class="history"
      role="log"
      ref={scroller}
      onScroll={({ currentTarget: it }) => {
        following.current = it.scrollHeight - it.scrollTop - it.clientHeight < NEAR_END;
      }}
    >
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
            key={row.message.id}
            page={page}
            message={row.message}
            previous={messages[index - 1]}
            quoted={byId.get(row.message.replyTo ?? "")}
            onReply={onReply}
          />
        ) : (
          <Notice key={String(row.event.cursor)} event={row.event} />
        ),
      )}
    </div>
  );
}

function Notice({ event }: { event: Event }): JSX.Element {
  if (event.kind.case === "changed") return <Commit change={event.kind.value} />;
  const text = news(event);
  return <p class={text === undefined ? "notice warn" : "notice"}>{text ?? warning(event)}</p>;
}

function Invitation({ page, group }: { page: Page; group: Group }): JSX.Element {
  const { session } = page;
  const request = { group: group.id };
  return (
    <div class="banner">
      <span>{isolate(group.invitedBy ?? "Somebody")} invited you.</span>
      <button class="button" onClick={() => void session.act(session.api.declineGroup(request))}>
        Decline
      </button>
      <button
        class="button primary"
        onClick={() => void session.act(session.api.acceptGroup(request))}
      >
        Accept
      </button>
    </div>
  );
}
