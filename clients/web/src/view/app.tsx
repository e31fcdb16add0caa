/** The page: three panes side by side, or one at a time where it is narrow. */

import { Fragment, type JSX } from "preact";
import { useLayoutEffect, useMemo, useReducer, useState } from "preact/hooks";

import { isMuted } from "../state/list.js";
import type { Session } from "../state/session.js";
import { Gate } from "./account/gate.js";
import { Conversation } from "./chat/conversation.js";
import { Details } from "./details/details.js";
import { verify } from "./details/safety.js";
import { Sidebar } from "./list/sidebar.js";
import type { Page } from "./page.js";
import { IconButton } from "./parts/icon.js";
import { Avatars } from "./parts/picture.js";
import { useShortcuts } from "./shortcuts.js";

export function App({ session }: { session: Session }): JSX.Element {
  const [, redraw] = useReducer((draws: number) => draws + 1, 0);
  const { profile, desk } = session;
  useLayoutEffect(() => {
    session.onChange = () => redraw(undefined);
    const covered = (): boolean =>
      session.place?.pane !== "chat" && matchMedia("(width < 720px)").matches;
    session.inView = () => !document.hidden && !covered();
  }, [session]);
  useLayoutEffect(() => {
    const counts = session.list.rows.map(({ group }) =>
      isMuted(group) ? group.mentions : group.unread,
    );
    const unread = counts.reduce((sum, it) => sum + it, 0n);
    const name = profile ? `${profile.name} · Sheaf` : "Sheaf";
    document.title = unread > 0n ? `(${String(unread)}) ${name}` : name;
  });
  if (session.phase !== "ready" || !desk) return <Gate session={session} />;
  return <Panes session={session} desk={desk} />;
}

function Panes({ session, desk }: Pick<Page, "session" | "desk">): JSX.Element {
  const [dialog, setDialog] = useState<{ key: symbol; draw: () => JSX.Element }>();
  const page: Page = {
    session,
    desk,
    show: (draw) => setDialog({ key: Symbol(), draw }),
    close: () => setDialog(undefined),
  };
  useLayoutEffect(() => {
    if (session.link.verify !== undefined) verify(page, session.link.verify);
  }, []);
  useShortcuts(session);

  const { thread, pictures, connected: online } = session;
  const avatars = useMemo(() => ({ pictures, online }), [pictures, online]);
  const toast = session.toast.text;
  return (
    <Avatars.Provider value={avatars}>
      <div class="app" data-pane={thread ? (session.place?.pane ?? "list") : "list"}>
        <Sidebar page={page} />
        {thread?.group ? (
          <Fragment key={thread.id}>
            <Conversation page={page} thread={thread} group={thread.group} />
            <Details page={page} thread={thread} group={thread.group} />
          </Fragment>
        ) : (
          <main class="chat empty">{!thread && <Welcome session={session} />}</main>
        )}
        {dialog && <Fragment key={dialog.key}>{dialog.draw()}</Fragment>}
        {toast !== undefined && (
          <div class="toast" role="alert">
            <p>{toast}</p>
            <IconButton icon="close" label="Dismiss" onClick={() => session.dismiss()} />
          </div>
        )}
      </div>
    </Avatars.Provider>
  );
}

function Welcome({ session: { list } }: { session: Session }): JSX.Element {
  return (
    <>
      <img src="/icon.svg" alt="" width="56" height="56" />
      {list.rows.length > 0 || list.hasArchive || list.archived ? (
        <h2>Choose a conversation</h2>
      ) : (
        <>
          <h2>No conversations yet</h2>
          <p>Start one, join a group by its link, or wait here until somebody adds you.</p>
        </>
      )}
    </>
  );
}
