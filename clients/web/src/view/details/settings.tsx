/** The questions that change a conversation's settings. */

import type { Group } from "sheaf-api";

import { ask } from "../ask.js";
import type { Page } from "../page.js";
import { Check, DAY, Duration, Field, HOUR, MINUTE, WEEK } from "../parts/form.js";
import { ImageField, chosenImage } from "../parts/image-field.js";

/** A request leaves out what the user has not changed, and the members get no notice of that. */
function changed<T>(from: T, to: T): T | undefined {
  return from === to ? undefined : to;
}

export function editGroup(page: Page, group: Group): void {
  ask(page, {
    title: "About the group",
    action: "Save",
    body: (
      <>
        <Field label="Title" name="title" initial={group.title} />
        <label>
          Description
          <textarea name="description" dir="auto" defaultValue={group.description} />
        </label>
        <ImageField isSet={group.image !== undefined} />
      </>
    ),
    call: async (field, data) => {
      const change = {
        title: changed(group.title, field("title")),
        description: changed(group.description, field("description").replaceAll("\r\n", "\n")),
        image: await chosenImage(data),
      };
      if (Object.values(change).every((it) => it === undefined)) return {};
      return page.session.api.updateGroup({ group: group.id, ...change });
    },
  });
}

export function setDisappearing(page: Page, group: Group): void {
  const seconds = [30, 5 * MINUTE, HOUR, 8 * HOUR, DAY, WEEK, 4 * WEEK];
  ask(page, {
    title: "Disappearing messages",
    action: "Save",
    body: (
      <>
        <p>Each device removes a new message this long after it got it, read or not.</p>
        <Duration
          label="After"
          name="after"
          never="Off"
          seconds={seconds}
          initial={group.disappearAfter}
        />
      </>
    ),
    call: async (field) => {
      const disappearAfter = changed(group.disappearAfter, BigInt(field("after")));
      return disappearAfter === undefined
        ? {}
        : page.session.api.updateGroup({ group: group.id, disappearAfter });
    },
  });
}

export function setRules(page: Page, group: Group): void {
  const { api } = page.session;
  ask(page, {
    title: "Rules",
    action: "Save",
    body: (
      <>
        <Check label="Any member may add people" name="add" initial={group.anyoneMayAdd} />
        <Check
          label="New members get the recent messages"
          name="share"
          initial={group.sharesHistory}
        />
      </>
    ),
    call: async (_, data) => {
      const anyoneMayAdd = changed(group.anyoneMayAdd, data.has("add"));
      const sharesHistory = changed(group.sharesHistory, data.has("share"));
      const outcomes = await Promise.all([
        anyoneMayAdd === undefined ? undefined : api.setPolicy({ group: group.id, anyoneMayAdd }),
        sharesHistory === undefined
          ? undefined
          : api.updateGroup({ group: group.id, sharesHistory }),
      ]);
      return outcomes.find((it) => it?.queued) ?? {};
    },
  });
}

export function leave(page: Page, group: Group): void {
  ask(page, {
    title: "Leave the group?",
    action: "Leave",
    danger: true,
    body: <p>You keep the history. To come back, you have to be added again.</p>,
    call: () => page.session.api.leaveGroup({ group: group.id }),
    next: () => page.session.show("chat"),
  });
}
