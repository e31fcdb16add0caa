/** The user's history as a whole: backups, exports, and how long it is kept. */

import { save } from "../../state/downloads.js";
import { count } from "../../words/amounts.js";
import { ask } from "../ask.js";
import type { Page } from "../page.js";
import { Check, DAY, Duration, Field, WEEK, chosenFile, exact } from "../parts/form.js";

/** A file's name, with the day in it. */
function named(what: string, extension: string): string {
  return `sheaf-${what}-${new Date().toLocaleDateString("sv")}.${extension}`;
}

export function backUp(page: Page): void {
  ask(page, {
    title: "Back up",
    action: "Save the backup",
    body: (
      <>
        <p>
          A backup is an encrypted file with your history. It has none of your keys, so after a loss
          you need the recovery phrase too.
        </p>
        <Field label="Passphrase" name="passphrase" type="password" />
        <Field label="The same again" name="again" type="password" />
        <Check label="With the files that this device has" name="files" initial />
      </>
    ),
    call: async (_, data) => {
      const passphrase = exact(data, "passphrase");
      if (passphrase !== exact(data, "again")) throw new Error("the two passphrases differ");
      const request = { passphrase, withoutFiles: !data.has("files") };
      await save(named("backup", "sheaf"), page.session.api.backUp(request));
      return {};
    },
  });
}

export function restore(page: Page): void {
  ask(page, {
    title: "Restore a backup",
    action: "Restore",
    body: (
      <>
        <p>This device gets the messages that it lacks, and loses none.</p>
        <Field label="Backup file" name="archive" type="file" />
        <Field label="Passphrase" name="passphrase" type="password" />
      </>
    ),
    call: async (_, data) => {
      const archive = chosenFile(data, "archive") ?? new Blob();
      const { messages } = await page.session.host.restore(archive, exact(data, "passphrase"));
      return { note: `Restored ${count(messages, "message")}.` };
    },
  });
}

/** Of one conversation, or of all. */
export function exportHistory(page: Page, group: string | undefined): void {
  ask(page, {
    title: group === undefined ? "Export everything" : "Export the conversation",
    action: "Save as JSON",
    body: <p>The file is not encrypted. Whoever gets it can read the messages.</p>,
    call: async () => {
      await save(named("export", "json"), page.session.api.export({ group }));
      return {};
    },
  });
}

export function setRetention(page: Page): void {
  const { api, retention } = page.session;
  const seconds = [DAY, WEEK, 30 * DAY, 90 * DAY, 365 * DAY];
  ask(page, {
    title: "Keep messages",
    action: "Save",
    body: (
      <>
        <Duration
          label="On this device"
          name="for"
          never="For good"
          seconds={seconds}
          initial={retention}
        />
        <p>
          Older messages and their files are erased, at once and from now on. That cannot be undone.
        </p>
      </>
    ),
    call: (field) => api.setRetention({ seconds: BigInt(field("for")) }),
  });
}
