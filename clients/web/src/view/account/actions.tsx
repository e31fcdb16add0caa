/** The menu of the user's own account. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { handle } from "../../words/names.js";
import { ask } from "../ask.js";
import type { Page } from "../page.js";
import { Dialog } from "../parts/dialog.js";
import { Field, Form } from "../parts/form.js";
import { ImageField, chosenImage } from "../parts/image-field.js";
import type { Actions } from "../parts/menu.js";
import { Shortcuts } from "../shortcuts.js";
import { backUp, exportHistory, restore, setRetention } from "./data.js";
import { Devices } from "./devices.js";

export function accountActions(page: Page): Actions {
  return [
    { icon: "person", label: "Profile", run: () => editProfile(page) },
    { icon: "device", label: "Devices", run: () => page.show(() => <Devices page={page} />) },
    { icon: "lock", label: "Recovery phrase", run: () => page.show(() => <Phrase page={page} />) },
    { icon: "archive", label: "Back up", run: () => backUp(page) },
    { icon: "rotate", label: "Restore a backup", run: () => restore(page) },
    { icon: "file", label: "Export everything", run: () => exportHistory(page, undefined) },
    { icon: "timer", label: "Keep messages", run: () => setRetention(page) },
    {
      icon: "keyboard",
      label: "Keyboard",
      run: () => page.show(() => <Shortcuts onClose={page.close} />),
    },
    {
      icon: "info",
      label: "Licences",
      run: () => void open("/licenses.txt", "_blank", "noopener"),
    },
  ];
}

function editProfile(page: Page): void {
  const { api, profile } = page.session;
  ask(page, {
    title: "Profile",
    action: "Save",
    body: (
      <>
        <p>
          People find you as {handle(profile?.name ?? "")}. Only the members of your conversations
          see what you set here.
        </p>
        <Field label="Display name" name="name" initial={profile?.displayName} optional />
        <ImageField isSet={profile?.avatar !== undefined} />
      </>
    ),
    call: async (field, data) =>
      api.updateProfile({ displayName: field("name"), avatar: await chosenImage(data) }),
  });
}

function Phrase({ page }: { page: Page }): JSX.Element {
  const { api, host } = page.session;
  const [phrase, setPhrase] = useState<string>();
  const reveal = async (): Promise<void> => {
    setPhrase((await api.getRecoveryPhrase({})).recoveryPhrase ?? "Another device has the phrase.");
  };
  return (
    <Dialog title="Recovery phrase" onClose={page.close}>
      <p>
        {host.inBrowser
          ? "Your keys are only in this browser. If its site data is cleared,"
          : "If you lose all your devices,"}{" "}
        the recovery phrase gets the account back. Whoever has the phrase has the account.
      </p>
      {phrase === undefined ? (
        <Form action="Show the recovery phrase" onSubmit={reveal} />
      ) : (
        <p class="secret">{phrase}</p>
      )}
    </Dialog>
  );
}
