/** Who is chatting, and their conversations. */

import type { JSX } from "preact";
import { type Group, GroupStatus } from "sheaf-api";

import { linkTo } from "../state/link.js";
import type { Session } from "../state/session.js";
import { closed, isolate, nature, title } from "../words.js";
import type { Page } from "./page.js";
import { Avatar, IconButton, once } from "./parts.js";

export function Sidebar({ page }: { page: Page }): JSX.Element {
  const { session, ask } = page;
  const { peers, groups, thread } = session;
  const { device } = session.host;
  const me = session.profile?.name ?? "";
  const connected = session.offline === undefined && session.trouble === undefined;
  return (
    <aside class="sidebar">
      <header class="bar">
        <img src="/icon.svg" alt="" width="30" height="30" />
        <h1>Sheaf</h1>
        <IconButton
          icon="message"
          label="New direct chat"
          onClick={() => ask({ kind: "direct" })}
        />
        <IconButton icon="plus" label="New group" onClick={() => ask({ kind: "create" })} />
      </header>
      {peers.length > 0 && (
        <nav aria-label="Chat as">
          <h3>Chat as</h3>
          <div class="peers">
            {peers.map(({ name, origin }) => (
              <a
                key={origin}
                href={linkTo(origin, { group: thread?.id })}
                aria-current={name === me}
              >
                <Avatar name={name} />
                <bdi>{name}</bdi>
              </a>
            ))}
          </div>
        </nav>
      )}
      <nav class="groups" aria-label="Conversations">
        <h3>Conversations</h3>
        {groups.length === 0 && <p class="small">None yet.</p>}
        {groups
          .filter((it) => it.id === thread?.id || !isSpare(it, groups))
          .map((group) => (
            <button
              key={group.id}
              class="person"
              aria-current={group.id === thread?.id}
              onClick={() => session.open(group.id)}
            >
              <Avatar name={title(group)} group={group.direct === undefined} />
              <span class="lines">
                <bdi>{title(group)}</bdi>
                <small>{summary(group)}</small>
              </span>
              {group.unread > 0n && <span class="unread">{String(group.unread)}</span>}
            </button>
          ))}
        {session.blocked.length > 0 && <Blocked session={session} />}
      </nav>
      <footer class="person">
        <Avatar name={me} />
        <span class="lines">
          <bdi>{me}</bdi>
          <small class={connected ? "dot" : "dot off"}>{connected ? "Connected" : "Offline"}</small>
        </span>
        {device && (
          <IconButton
            icon="lock"
            label="This account"
            onClick={() => ask({ kind: "account", device })}
          />
        )}
        <a class="small" href="/licenses.txt" target="_blank">
          Licences
        </a>
      </footer>
    </aside>
  );
}

function Blocked({ session }: { session: Session }): JSX.Element {
  return (
    <details class="blocked">
      <summary>Blocked people</summary>
      {session.blocked.map((name) => (
        <div key={name} class="person">
          <span class="lines">
            <bdi>{name}</bdi>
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
function isSpare(group: Group, all: Group[]): boolean {
  const unused = (it: Group): boolean =>
    it.epoch === 0n && it.memberCount === 1n && it.queuedRequests === 0n;
  const { direct } = group;
  return (
    direct !== undefined && unused(group) && all.some((it) => it.direct === direct && !unused(it))
  );
}

function summary(group: Group): string {
  const { status, direct, invitedBy } = group;
  const kind = direct === undefined ? "Group" : "Direct chat";
  if (closed(group) !== undefined) return `${kind} · history only`;
  if (status === GroupStatus.REQUEST) {
    return direct === undefined
      ? `Group · invited by ${isolate(invitedBy ?? "somebody")}`
      : `${kind} · invitation`;
  }
  return direct !== undefined && group.memberCount === 1n ? `${kind} · only you` : nature(group);
}
