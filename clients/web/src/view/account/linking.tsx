/** What the two devices show while one is linked. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { type Api, explain } from "../../state/api.js";
import { type Step, followLink } from "../../state/linking.js";
import { Form, Problem } from "../parts/form.js";
import { LinkField, SharedLink } from "../parts/qr.js";

export function LinkStep({ api, step }: { api: Api; step: Step }): JSX.Element {
  const [answered, setAnswered] = useState(false);
  const [problem, setProblem] = useState<string>();
  const answer = (matches: boolean): void =>
    void api.confirmLink({ code: step.value, matches }).then(
      () => setAnswered(true),
      (error: unknown) => setProblem(explain(error)),
    );
  if (step.case === "link") {
    return (
      <div class="form">
        <p>
          On the new device, choose “Link this device”, and scan or paste this within 10 minutes.
        </p>
        <SharedLink link={step.value} />
      </div>
    );
  }
  return (
    <div class="form">
      <p>Does the other device show this code?</p>
      <code class="safety">{step.value}</code>
      <Problem text={problem} />
      {answered ? (
        <p role="status">Waiting for the other device…</p>
      ) : (
        <>
          <button class="button primary" onClick={() => answer(true)}>
            It is the same
          </button>
          <button class="button" onClick={() => answer(false)}>
            It differs
          </button>
        </>
      )}
    </div>
  );
}

/** The link outlasts this form, which goes as soon as the device has an account. */
export function JoinLink({ api }: { api: Api }): JSX.Element {
  const [step, setStep] = useState<Step>();
  return (
    <>
      {step && <LinkStep api={api} step={step} />}
      <div hidden={step !== undefined}>
        <Form
          action="Link"
          onSubmit={(field) => followLink(api.joinLink({ link: field("link") }), setStep)}
        >
          <p>On a device that has the account, open “Devices” and choose “Link a device”.</p>
          <LinkField hint="What the other device shows" />
        </Form>
      </div>
    </>
  );
}
