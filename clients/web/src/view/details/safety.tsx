/** Comparing safety numbers. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type Contact, Distrust } from "sheaf-api";

import { linkTo } from "../../state/link.js";
import { handle } from "../../words/names.js";
import { isolate } from "../../words/text.js";
import type { Page } from "../page.js";
import { Dialog } from "../parts/dialog.js";
import { Form, Problem } from "../parts/form.js";
import { useLifetime, useLoaded } from "../parts/hooks.js";

/** With `invite`, trusting the key goes on to the direct conversation. */
export function verify(page: Page, name: string, invite = false): void {
  page.show(() => <Safety page={page} name={name} invite={invite} />);
}

interface Props {
  page: Page;
  name: string;
  /** Whether the user wants to write to this person, and the key stands in the way. */
  invite: boolean;
}

function Safety({ page, name, invite }: Props): JSX.Element {
  const { session, desk } = page;
  const { value, problem } = useLoaded(() => session.api.listContacts({ name }), [name]);
  const contacts = value?.contacts;

  const lifetime = useLifetime();
  const trust = async (contact: Contact): Promise<void> => {
    const from = session.thread?.id;
    session.report(
      await session.api.trustContact({ name: contact.name, account: contact.account }),
    );
    const direct = invite ? await session.api.openDirect({ name }) : undefined;
    if (direct) session.report(direct);
    if (from !== undefined) desk.outbox.retry(from);
    if (lifetime.aborted) return;
    page.close();
    if (direct) session.open(direct.group);
  };

  const peer = session.peers.find((it) => it.name === name);
  const link = { group: session.thread?.id, verify: session.profile?.name };
  return (
    <Dialog title={`Safety number with ${handle(name)}`} onClose={page.close}>
      {invite && <p class="bad">This name has a key that you have not verified.</p>}
      <p>
        Compare it in person, or over a call that you trust. If both of you see the same digits,
        each has the other's true key.
      </p>
      <Problem text={problem} />
      {contacts?.length === 0 && <p class="bad">This device has seen no key under that name.</p>}
      {contacts?.map((contact) => (
        <Key
          key={contact.account}
          page={page}
          contact={contact}
          among={contacts.length}
          onTrust={() => trust(contact)}
        />
      ))}
      {peer && (
        <a class="button" href={linkTo(peer.origin, link)} target="_blank">
          Open {isolate(name)}'s side
        </a>
      )}
    </Dialog>
  );
}

interface KeyProps {
  page: Page;
  contact: Contact;
  /** How many keys were seen under this name, or one like it. */
  among: number;
  onTrust: () => Promise<void>;
}

function Key({ page: { session }, contact, among, onTrust }: KeyProps): JSX.Element {
  const [typed, setTyped] = useState("");
  const { name, account, safetyNumber } = contact;
  const blocks = session.thread?.members.some(
    (it) =>
      it.name === name &&
      it.distrust !== Distrust.UNSPECIFIED &&
      (among === 1 || it.account === account),
  );
  return (
    <section class="form">
      {among > 1 && (
        <h3>
          <bdi>{name}</bdi>, account {account.slice(0, 8)}, {!contact.trusted && "not "}trusted
        </h3>
      )}
      <code class="safety">{safetyNumber}</code>
      <label>
        Their number
        <input
          inputMode="numeric"
          placeholder="Paste it here to compare"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      <Verdict own={safetyNumber.replaceAll(/\s/g, "")} theirs={typed.replaceAll(/\s/g, "")} />
      {(!contact.trusted || blocks) && (
        <Form action="Trust this key" onSubmit={onTrust}>
          <p class="bad">Nothing is sent to this key until you trust it.</p>
        </Form>
      )}
    </section>
  );
}

function Verdict({ own, theirs }: { own: string; theirs: string }): JSX.Element {
  let [tone, text] = ["bad", "The numbers differ."];
  if (own === theirs) {
    [tone, text] = ["good", "The numbers match."];
  } else if (own.startsWith(theirs)) {
    [tone, text] = ["small", `${String(theirs.length)} of ${String(own.length)} digits compared`];
  }
  return (
    <p class={tone} role="status">
      {text}
    </p>
  );
}
