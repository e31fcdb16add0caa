/** The screens before the chat: asking for the token, and getting an account. */

import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";

import type { Session } from "../../state/session.js";
import { Field, Form } from "../parts/form.js";
import { JoinLink } from "./linking.js";

const WAYS = { create: "New account", link: "Link this device", recover: "Recover" };

export function Splash({ children }: { children: ComponentChildren }): JSX.Element {
  return (
    <main class="gate">
      <img src="/icon.svg" alt="" width="56" height="56" />
      <h1>Sheaf</h1>
      {typeof children === "string" ? <p>{children}</p> : children}
    </main>
  );
}

export function Gate({ session }: { session: Session }): JSX.Element {
  const { phase, trouble, toast, link } = session;
  if (phase === "starting") return <Splash>{trouble ?? toast.text ?? "Connecting…"}</Splash>;
  return (
    <Splash>
      {phase === "locked" && (
        <Form action="Unlock" onSubmit={(field) => session.host.unlock?.(field("token"))}>
          {link.ticket !== undefined && <p class="bad">That link has been used or has expired.</p>}
          <p>
            Open a new link from <code>sheaf web</code>, or give the daemon's token.
          </p>
          <Field label="Token" name="token" type="password" />
        </Form>
      )}
      {phase === "unregistered" && <Registration session={session} />}
    </Splash>
  );
}

function Registration({ session: { api, link } }: { session: Session }): JSX.Element {
  const [way, choose] = useState("create");
  const recovering = way === "recover";
  return (
    <>
      <div class="ways">
        {Object.entries(WAYS).map(([it, label]) => (
          <button key={it} aria-pressed={it === way} onClick={() => choose(it)}>
            {label}
          </button>
        ))}
      </div>
      {way === "link" ? (
        <JoinLink api={api} />
      ) : (
        <Form
          action={recovering ? "Recover the account" : "Create account"}
          onSubmit={async (field) => {
            const recoveryPhrase = field("phrase") || undefined;
            await api.init({ name: field("name"), invite: field("invite"), recoveryPhrase });
          }}
        >
          <p>This device has no account yet. The relay's operator can give you an invite.</p>
          <Field label="Name" name="name" />
          <Field label="Invite" name="invite" hint="sheaf://…" initial={link.invite} />
          {recovering && <Field label="Recovery phrase" name="phrase" hint="24 words" />}
        </Form>
      )}
    </>
  );
}
