/** The page: three panes side by side, or one at a time where it is narrow. */

import type { JSX } from "preact";
import { useLayoutEffect, useReducer, useState } from "preact/hooks";

import type { Session } from "../state/session.js";
import { Conversation } from "./conversation.js";
import { Details } from "./details.js";
import { Dialogs } from "./dialogs.js";
import { Gate } from "./gate.js";
import type { Prompt } from "./page.js";
import { IconButton } from "./parts.js";
import { Sidebar } from "./sidebar.js";

export function App({ session }: { session: Session }): JSX.Element {
  const { verify } = session.link;
  const [, redraw] = useReducer((draws: number) => draws + 1, 0);
  const [prompt, ask] = useState<Prompt | undefined>(
    verify === undefined ? undefined : { kind: "verify", name: verify },
  );
  const { thread, profile, desk } = session;
  const pane = session.place?.pane ?? "list";
  const toast = session.toast.text;

  useLayoutEffect(() => {
    session.onChange = () => redraw(undefined);
    const covered = (): boolean =>
      session.place?.pane !== "chat" && matchMedia("(width < 720px)").matches;
    session.inView = () => !document.hidden && !covered();
  }, [session]);
  useLayoutEffect(() => {
    document.title = profile ? `${profile.name} · Sheaf` : "Sheaf";
  }, [profile]);

  if (session.phase !== "ready" || !desk) return <Gate session={session} />;
  const page = { session, desk, ask };
  return (
    <div class="app" data-pane={thread ? pane : "list"}>
      <Sidebar page={page} />
      {thread?.group ? (
        <>
          <Conversation key={thread.id} page={page} thread={thread} group={thread.group} />
          <Details page={page} thread={thread} group={thread.group} />
        </>
      ) : (
        <main class="chat empty">
          {!thread && (
            <>
              <img src="/icon.svg" alt="" width="56" height="56" />
              {session.groups.length > 0 ? (
                <h2>Choose a conversation</h2>
              ) : (
                <>
                  <h2>No conversations yet</h2>
                  <p>Start a group, or wait here until somebody adds you to one.</p>
                </>
              )}
            </>
          )}
        </main>
      )}
      {prompt && <Dialogs key={prompt.kind} page={page} prompt={prompt} />}
      {toast !== undefined && (
        <div class="toast" role="alert">
          <p>{toast}</p>
          <IconButton icon="close" label="Dismiss" onClick={() => session.dismiss()} />
        </div>
      )}
    </div>
  );
}
