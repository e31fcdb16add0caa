/** The screens before the chat: asking for the token, and registering an account. */

import type { ComponentChildren, JSX } from "preact";

import type { Session } from "../state/session.js";
import { JoinLink } from "./linking.js";
import { Field, Form } from "./parts.js";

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
  const { phase, trouble, toast, link, api } = session;
  const { device } = session.host;
  if (phase === "starting") return <Splash>{trouble ?? toast.text ?? "Connecting…"}</Splash>;
  return (
    <Splash>
      {phase === "locked" && (
        <Form action="Unlock" onSubmit={(field) => session.host.unlock?.(field("token"))}>
          {link.ticket !== undefined && <p class="bad">That link has been used or has expired.</p>}
          <p>
            Open a new link from <code>sheaf web</code>, or give the daemon's token.
          </p>
          <label>
            Token
            <input name="token" type="password" required />
          </label>
        </Form>
      )}
      {phase === "unregistered" && (
        <Form
          action="Create account"
          onSubmit={async (field) => {
            const recoveryPhrase = field("phrase") || undefined;
            await api.init({ name: field("name"), invite: field("invite"), recoveryPhrase });
          }}
        >
          <p>This device has no account yet. The relay's operator can give you an invite.</p>
          <Field label="Name" name="name" />
          <Field label="Invite" name="invite" hint="sheaf://…" initial={link.invite} />
          {device && (
            <Field
              label="Recovery phrase"
              name="phrase"
              hint="Only to get an account back"
              optional
            />
          )}
        </Form>
      )}
      {phase === "unregistered" && device && <JoinLink device={device} />}
    </Splash>
  );
}
