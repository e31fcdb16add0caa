/** Both sides of linking a device, and the recovery phrase, for a device in this browser. */

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Client as Device, LinkOptions } from "sheaf-client";

import { Dialog, Field, Form } from "./parts.js";

/** Gives the options of a link, which ends with its component, and the question about its code. */
function useCode(): [LinkOptions, JSX.Element | undefined] {
  const [asked, ask] = useState<{ code: string; answer: (same: boolean) => void }>();
  const [shown] = useState(() => new AbortController());
  useEffect(() => () => shown.abort(), [shown]);
  const confirm = (code: string, over: AbortSignal): Promise<boolean> =>
    new Promise<boolean>((answer) => {
      over.addEventListener("abort", () => answer(false));
      ask({ code, answer });
    }).finally(() => ask(undefined));
  const question = asked && (
    <>
      <p>Does the other device show this code?</p>
      <p class="safety">{asked.code}</p>
      <button type="button" class="button primary" onClick={() => asked.answer(true)}>
        It is the same
      </button>
      <button type="button" class="button" onClick={() => asked.answer(false)}>
        It differs
      </button>
    </>
  );
  return [{ confirm, signal: shown.signal }, question];
}

export function JoinLink({ device }: { device: Device }): JSX.Element {
  const [options, question] = useCode();
  // The link must outlast this form, which goes as soon as the device has an account.
  const join = async (link: string): Promise<void> => {
    await device.account.joinLink(link, { confirm: options.confirm });
  };
  return (
    <Form action="Link this browser" onSubmit={(field) => join(field("link"))}>
      <p>Or link this browser to an account that you have on another device.</p>
      <Field label="Link" name="link" hint="What the other device shows" />
      {question}
    </Form>
  );
}

export function Account({ device, onClose }: { device: Device; onClose: () => void }): JSX.Element {
  const [options, question] = useCode();
  const [link, onLink] = useState<string>();
  const [phrase, setPhrase] = useState<string>();
  const offer = async (): Promise<void> => {
    await device.account.offerLink({ ...options, onLink }).finally(() => onLink(undefined));
    onClose();
  };
  const reveal = async (): Promise<void> => {
    setPhrase((await device.account.recoveryPhrase()) ?? "Another device has the phrase.");
  };
  return (
    <Dialog title="This account" onClose={onClose}>
      <Form action="Show the recovery phrase" onSubmit={reveal}>
        <p>
          Your keys are only in this browser. If its site data is cleared, the recovery phrase gets
          the account back. Whoever has the phrase has the account.
        </p>
        {phrase !== undefined && <p class="secret">{phrase}</p>}
      </Form>
      <Form action="Link a device" onSubmit={offer}>
        <p>A linked device gets your conversations and their history.</p>
        {question ?? (link !== undefined && <p class="secret">{link}</p>)}
      </Form>
    </Dialog>
  );
}
