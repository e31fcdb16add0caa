/** The account's devices. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Device } from "sheaf-api";

import { type Step, followLink } from "../../state/linking.js";
import { moment } from "../../words/amounts.js";
import { isolate } from "../../words/text.js";
import { ask } from "../ask.js";
import type { Page } from "../page.js";
import { Dialog } from "../parts/dialog.js";
import { Field, type Fields, Form, Problem } from "../parts/form.js";
import { useLifetime, useLoaded } from "../parts/hooks.js";
import { IconButton } from "../parts/icon.js";
import { LinkStep } from "./linking.js";

export function Devices({ page }: { page: Page }): JSX.Element {
  const { api, accountChanges } = page.session;
  const { value, problem } = useLoaded(() => api.listDevices({}), [accountChanges]);
  const { value: keyless } = useLoaded(
    async () => (await api.getRecoveryPhrase({})).recoveryPhrase === undefined,
    [],
  );
  const phrase = keyless && (
    <Field label="Recovery phrase" name="phrase" hint="24 words, which this device lacks" />
  );
  const [step, setStep] = useState<Step>();
  const signal = useLifetime();
  const offer = async (field: Fields): Promise<void> => {
    await followLink(
      api.offerLink({ recoveryPhrase: field("phrase") || undefined }, { signal }),
      setStep,
    );
    page.close();
    page.session.tell("The device is linked.");
  };
  return (
    <Dialog title="Devices" onClose={page.close}>
      {step && <LinkStep api={api} step={step} />}
      <div class="form" hidden={step !== undefined}>
        <Problem text={problem} />
        <ul class="rows" aria-label="Devices">
          {value?.devices.map((device) => (
            <li key={device.id} class="person">
              <span class="lines">
                <bdi>{label(device)}</bdi>
                <small>
                  {device.thisDevice ? "This device" : `Since ${moment(device.registered)}`}
                </small>
              </span>
              <IconButton
                icon="pencil"
                label={`Rename ${label(device)}`}
                onClick={() => rename(page, device)}
              />
              {!device.thisDevice && (
                <IconButton
                  icon="trash"
                  label={`Revoke ${label(device)}`}
                  onClick={() => revoke(page, device, phrase)}
                />
              )}
            </li>
          ))}
        </ul>
        <Form action="Link a device" onSubmit={offer}>
          <p>A linked device gets your conversations and their history.</p>
          {phrase}
        </Form>
      </div>
    </Dialog>
  );
}

function label({ name, id }: Device): string {
  return name || `Device ${id.slice(0, 8)}`;
}

function rename(page: Page, device: Device): void {
  ask(page, {
    title: "Name the device",
    action: "Save",
    body: <Field label="Only your own devices see it" name="name" initial={device.name} optional />,
    call: (field) => page.session.api.nameDevice({ device: device.id, name: field("name") }),
    next: () => page.show(() => <Devices page={page} />),
  });
}

function revoke(page: Page, device: Device, phrase: JSX.Element | false | undefined): void {
  ask(page, {
    title: `Revoke ${isolate(label(device))}?`,
    action: "Revoke",
    danger: true,
    body: (
      <>
        <p>It is shut out for good. It keeps the messages that it has.</p>
        {phrase}
      </>
    ),
    call: (field) =>
      page.session.api.revokeDevice({
        device: device.id,
        recoveryPhrase: field("phrase") || undefined,
      }),
    next: () => page.show(() => <Devices page={page} />),
  });
}
