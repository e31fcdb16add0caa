/** The middle pane: a conversation's history, and the way to add to it. */

import type { JSX } from "preact";

import { closed, duration, isolate, names, nature, title } from "../words.js";
import { Composer } from "./composer.js";
import { History } from "./history.js";
import type { OpenProps } from "./page.js";
import { Avatar, Icon, IconButton } from "./parts.js";
import { Standing } from "./standing.js";

export function Conversation({ page, thread, group }: OpenProps): JSX.Element {
  const { session } = page;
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
          onClick={() => session.show("list")}
        />
        <Avatar name={title(group)} group={group.direct === undefined} />
        <div class="lines">
          <h2 dir="auto">{title(group)}</h2>
          <small>
            {typing.length > 0
              ? `${names(typing)} ${typing.length > 1 ? "are" : "is"} typing…`
              : `${nature(group)} · epoch ${String(group.epoch)}`}
          </small>
        </div>
        <span class="badge">
          <Icon name="lock" /> End-to-end encrypted
        </span>
        <IconButton
          icon="info"
          label="Details"
          class="to-details"
          onClick={() => session.show("details")}
        />
      </header>
      {trouble !== undefined && (
        <p class="banner warn" role="status">
          {trouble}
        </p>
      )}
      {group.disappearAfter > 0n && (
        <p class="timer small">
          <Icon name="timer" /> New messages disappear after {duration(group.disappearAfter)}
        </p>
      )}
      <History page={page} thread={thread} group={group} />
      {ended === undefined ? (
        <>
          <Standing page={page} thread={thread} group={group} />
          <Composer page={page} thread={thread} />
        </>
      ) : (
        <p class="banner">{ended}</p>
      )}
    </main>
  );
}
