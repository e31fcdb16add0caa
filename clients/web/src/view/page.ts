/** The types through which the panes talk to the page that holds them. */

import type { JSX } from "preact";
import type { Group } from "sheaf-api";

import type { Desk, Session } from "../state/session.js";
import type { Thread } from "../state/thread.js";

/** What a pane may do to the page. */
export interface Page {
  session: Session;
  desk: Desk;
  /** Opens a dialog in place of any other. It is drawn again whenever the page is. */
  show: (dialog: () => JSX.Element) => void;
  close: () => void;
}

/** What the panes that show the open conversation are given. */
export interface OpenProps {
  page: Page;
  thread: Thread;
  group: Group;
}
