/** Who is chatting, and their conversations. */

import type { JSX } from "preact";
import { type Group, GroupStatus } from "sheaf-api";

import { linkTo } from "../state/link.js";
import { closed, count, title } from "../words.js";
import type { Page } from "./page.js";
import { Avatar, IconButton } from "./parts.js";

export function Sidebar({ page }: { page: Page }): JSX.Element {
  const { session, show, ask } = page;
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
        {groups.map((group) => (
          <button
            key={group.id}
            class="person"
            aria-current={group.id === thread?.id}
            onClick={() => {
              session.open(group.id);
              show("chat");
            }}
          >
            <Avatar name={title(group)} square={group.direct === undefined} />
            <span class="lines">
              <bdi>{title(group)}</bdi>
              <small>{summary(group)}</small>
            </span>
            {group.unread > 0n && <span class="unread">{String(group.unread)}</span>}
          </button>
        ))}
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

function summary(group: Group): string {
  if (group.status === GroupStatus.REQUEST) return "Invitation";
  if (closed(group) !== undefined) return "History only";
  return group.direct === undefined ? count(group.memberCount, "member") : "Direct";
}
