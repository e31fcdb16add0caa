/** The list of conversations, with the archive and the blocked people below it. */

import type { JSX } from "preact";
import { type Group, GroupStatus } from "sheaf-api";

import { type Listed, isMuted } from "../../state/list.js";
import type { Session } from "../../state/session.js";
import { when } from "../../words/amounts.js";
import { closed, gist, handle, nature, senderOf } from "../../words/names.js";
import { isolate } from "../../words/text.js";
import type { Page } from "../page.js";
import { once } from "../parts/hooks.js";
import { Icon } from "../parts/icon.js";
import { Menu, openMenu } from "../parts/menu.js";
import { GroupAvatar, Title } from "../parts/picture.js";
import { preferenceActions } from "./preferences.js";

export function Conversations({ page }: { page: Page }): JSX.Element {
  const { session } = page;
  const { list, thread } = session;
  const rows = list.rows.filter(
    ({ group }) => group.id === thread?.id || !isSpare(group, list.rows),
  );
  // Tab stops at one row, and the arrow keys lead to the others.
  const stop = rows.find((it) => it.group.id === thread?.id) ?? rows[0];
  const showArchive = (archived: boolean): void => {
    list.showArchive(archived);
    session.refresh();
  };
  return (
    <nav class="groups" aria-label="Conversations">
      {list.archived && (
        <button class="action" onClick={() => showArchive(false)}>
          <Icon name="back" /> Leave the archive
        </button>
      )}
      {rows.map((row) => (
        <Row key={row.group.id} page={page} row={row} tabIndex={row === stop ? 0 : -1} />
      ))}
      {list.hasMore && <More session={session} of={list} />}
      {list.hasArchive && !list.archived && (
        <button class="action small" onClick={() => showArchive(true)}>
          <Icon name="archive" /> Archived
        </button>
      )}
      {list.blocked.length > 0 && <Blocked session={session} />}
    </nav>
  );
}

export function More({
  session,
  of,
}: {
  session: Session;
  of: { extend: () => void };
}): JSX.Element {
  const extend = (): void => {
    of.extend();
    session.refresh();
  };
  return (
    <button class="action small" onClick={extend}>
      <Icon name="down" /> Show more
    </button>
  );
}

function Row({ page, row, tabIndex }: { page: Page; row: Listed; tabIndex: number }): JSX.Element {
  const { session } = page;
  const { group } = row;
  const muted = isMuted(group);
  return (
    <div
      class="listed"
      onContextMenu={(event) => event.preventDefault()}
      // Only now, since releasing a button closes a menu.
      onAuxClick={(event) => event.button === 2 && openMenu(event)}
    >
      <button
        class="conversation person"
        tabIndex={tabIndex}
        aria-current={group.id === session.thread?.id}
        onClick={() => session.open(group.id)}
      >
        <GroupAvatar group={group} />
        <span class="lines">
          <span class="line">
            <Title group={group} />
            {muted && <Icon name="muted" label="Muted" />}
            {group.pinned && <Icon name="pin" label="Pinned" />}
            <time>{when(group.activeAt)}</time>
          </span>
          <span class="line">
            <small>{summary(page, row)}</small>
            {group.mentions > 0n && (
              <span class="count mentions" title="You are mentioned">
                @{group.mentions > 1n && String(group.mentions)}
              </span>
            )}
            {(group.unread > 0n || group.markedUnread) && (
              <span class={muted ? "count unread hushed" : "count unread"} title="Unread">
                {group.unread > 0n && String(group.unread)}
              </span>
            )}
          </span>
        </span>
      </button>
      <Menu
        label="Options"
        tabIndex={tabIndex}
        actions={() => preferenceActions(page, row.group, row.lastMessage)}
      />
    </div>
  );
}

function Blocked({ session }: { session: Session }): JSX.Element {
  return (
    <details class="blocked">
      <summary class="action small">
        <Icon name="block" /> Blocked people
      </summary>
      {session.list.blocked.map((name) => (
        <div key={name} class="person">
          <span class="lines">
            <span>{handle(name)}</span>
          </span>
          <button
            class="button"
            onClick={once(() => void session.act(session.api.setBlocked({ name, blocked: false })))}
          >
            Unblock
          </button>
        </div>
      ))}
    </details>
  );
}

/** Whether this is a direct conversation that never reached its person, who has another one. */
function isSpare(group: Group, all: Listed[]): boolean {
  const unused = (it: Group): boolean =>
    it.epoch === 0n && it.memberCount === 1n && it.queuedRequests === 0n;
  const { direct } = group;
  if (direct === undefined || !unused(group)) return false;
  return all.some((it) => it.group.direct === direct && !unused(it.group));
}

function summary({ session, desk }: Page, { group, lastMessage: last }: Listed): string {
  const { status, direct, invitedBy } = group;
  const kind = direct === undefined ? "Group" : "Direct chat";
  if (closed(group) !== undefined) return `${kind} · history only`;
  if (status === GroupStatus.REQUEST) {
    return direct === undefined
      ? `Group · invited by ${invitedBy === undefined ? "somebody" : handle(invitedBy)}`
      : `${handle(direct)} · invitation`;
  }
  if (direct !== undefined && group.memberCount === 1n) return `${kind} · only you`;
  const draft = group.id === session.thread?.id ? "" : desk.drafts.get(group.id).text;
  if (draft !== "") return `Draft: ${isolate(draft.slice(0, 200))}`;
  if (!last) return nature(group);
  const sender = last.own ? "You: " : direct === undefined ? `${isolate(senderOf(last))}: ` : "";
  return sender + isolate(gist(last));
}
