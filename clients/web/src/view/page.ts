/** The types through which the panes talk to the page that holds them. */

import type { Group, Member } from "sheaf-api";
import type { Client as Device } from "sheaf-client";

import type { Desk, Session } from "../state/session.js";
import type { Thread } from "../state/thread.js";

/** What a pane may do to the page. */
export interface Page {
  session: Session;
  desk: Desk;
  ask: (prompt: Prompt | undefined) => void;
}

/** What the panes that show the open conversation are given. */
export interface OpenProps {
  page: Page;
  thread: Thread;
  group: Group;
}

/** A request that a dialog asks about before it is sent to the daemon. */
export type Request =
  | { kind: "create" | "direct" }
  | { kind: "add" | "leave"; group: string }
  | { kind: "block"; name: string }
  | { kind: "rename"; group: string; title: string }
  | { kind: "remove"; group: string; member: Member }
  | { kind: "delete"; group: string; message: string };

/** Which dialog is open. With `invite`, trusting the key goes on to the direct conversation. */
export type Prompt =
  | Request
  | { kind: "verify"; name: string; invite?: boolean }
  | { kind: "account"; device: Device };
