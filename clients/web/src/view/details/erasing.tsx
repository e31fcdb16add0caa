/** Taking a conversation's history out, and erasing it for this account. */

import type { Group } from "sheaf-api";

import { closed } from "../../words/names.js";
import { exportHistory } from "../account/data.js";
import { ask } from "../ask.js";
import type { Page } from "../page.js";
import type { Actions } from "../parts/menu.js";

export function erasingActions(page: Page, group: Group): Actions {
  const { api } = page.session;
  const clear = (): void =>
    ask(page, {
      title: "Clear the history?",
      action: "Clear",
      danger: true,
      body: (
        <p>Its messages and files go from all your devices, for good. The others keep theirs.</p>
      ),
      call: () => api.clearHistory({ group: group.id }),
    });
  const forget = (): void =>
    ask(page, {
      title: "Forget the conversation?",
      action: "Forget",
      danger: true,
      body: <p>It goes from your list with all its messages and files, for good.</p>,
      call: () => api.forgetGroup({ group: group.id }),
    });
  return [
    { icon: "file", label: "Export", run: () => exportHistory(page, group.id) },
    { icon: "trash", label: "Clear the history", danger: true, run: clear },
    closed(group) !== undefined && { icon: "trash", label: "Forget", danger: true, run: forget },
  ];
}
