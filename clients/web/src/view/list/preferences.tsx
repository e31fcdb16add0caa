/** Pinning, muting, archiving and marking a conversation. */

import type { Group, Message, SetPreferencesRequest } from "sheaf-api";

import { isMuted } from "../../state/list.js";
import { ask } from "../ask.js";
import type { Page } from "../page.js";
import { DAY, Duration, HOUR, WEEK } from "../parts/form.js";
import type { Actions } from "../parts/menu.js";

const FOR_GOOD = BigInt(Number.MAX_SAFE_INTEGER);

type Change = Partial<
  Pick<SetPreferencesRequest, "pinned" | "archived" | "mutedUntil" | "markedUnread">
>;

/** `last` is the newest message that the user knows of. */
export function preferenceActions(page: Page, group: Group, last: Message | undefined): Actions {
  const { session } = page;
  const { id, pinned, archived } = group;
  const set = (change: Change) => (): void =>
    void session.act(session.api.setPreferences({ group: id, ...change }));
  const markRead = (): void =>
    void session.act(session.api.markRead({ group: id, message: last?.id }));
  const markUnread = (): void => {
    session.close(id);
    set({ markedUnread: true })();
  };
  return [
    { icon: "pin", label: pinned ? "Unpin" : "Pin", run: set({ pinned: !pinned }) },
    isMuted(group)
      ? { icon: "bell", label: "Unmute", run: set({ mutedUntil: 0n }) }
      : { icon: "muted", label: "Mute", run: () => mute(page, id) },
    group.unread > 0n || group.markedUnread
      ? { icon: "check", label: "Mark as read", run: markRead }
      : { icon: "message", label: "Mark as unread", run: markUnread },
    {
      icon: "archive",
      label: archived ? "Unarchive" : "Archive",
      run: set({ archived: !archived }),
    },
  ];
}

function mute(page: Page, group: string): void {
  ask(page, {
    title: "Mute the conversation",
    action: "Mute",
    body: (
      <>
        <p>You still hear of messages that mention you.</p>
        <Duration
          label="How long"
          name="for"
          never="For good"
          seconds={[HOUR, 8 * HOUR, DAY, WEEK]}
          initial={0n}
        />
      </>
    ),
    call: (field) => {
      const seconds = BigInt(field("for"));
      const mutedUntil = seconds ? BigInt(Date.now()) / 1000n + seconds : FOR_GOOD;
      return page.session.api.setPreferences({ group, mutedUntil });
    },
  });
}
