/** The left pane: who is chatting, and their conversations. */

import type { JSX } from "preact";

import { linkTo } from "../../state/link.js";
import type { Session } from "../../state/session.js";
import { nameOf } from "../../words/names.js";
import { accountActions } from "../account/actions.js";
import type { Page } from "../page.js";
import { arrows } from "../parts/hooks.js";
import { IconButton } from "../parts/icon.js";
import { Menu } from "../parts/menu.js";
import { Avatar } from "../parts/picture.js";
import { Conversations } from "./conversations.js";
import { Results, SearchField } from "./search.js";
import { joinByLink, newDirect, newGroup } from "./starting.js";

export function Sidebar({ page }: { page: Page }): JSX.Element {
  const { session } = page;
  const { profile, connected, search } = session;
  const me = profile ? nameOf(profile) : "";
  return (
    <aside class="sidebar">
      <header class="bar">
        <img src="/icon.svg" alt="" width="30" height="30" />
        <h1>Sheaf</h1>
        <IconButton icon="link" label="Join by a link" onClick={() => joinByLink(page)} />
        <IconButton icon="message" label="New direct chat" onClick={() => newDirect(page)} />
        <IconButton icon="plus" label="New group" onClick={() => newGroup(page)} />
      </header>
      {session.peers.length > 0 && <Peers session={session} />}
      <div class="finder" onKeyDown={arrows("input, .conversation")}>
        <SearchField session={session} />
        {search.active ? <Results session={session} /> : <Conversations page={page} />}
      </div>
      <footer class="person">
        <Avatar name={me} image={profile?.avatar} />
        <span class="lines">
          <bdi>{me}</bdi>
          <small class={connected ? "dot" : "dot off"}>{connected ? "Connected" : "Offline"}</small>
        </span>
        <Menu label="This account" icon="settings" actions={() => accountActions(page)} />
      </footer>
    </aside>
  );
}

function Peers({ session: { peers, thread, profile } }: { session: Session }): JSX.Element {
  return (
    <nav aria-label="Chat as">
      <h3>Chat as</h3>
      <div class="peers">
        {peers.map(({ name, origin }) => (
          <a
            key={origin}
            href={linkTo(origin, { group: thread?.id })}
            aria-current={name === profile?.name}
          >
            <Avatar name={name} />
            <bdi>{name}</bdi>
          </a>
        ))}
      </div>
    </nav>
  );
}
