/** What people, conversations and messages are called. */

import { type Group, GroupStatus, type Message } from "sheaf-api";

import { count } from "./amounts.js";
import { isolate } from "./text.js";

const NAMES_SHOWN = 4;
const LIST = new Intl.ListFormat("en-GB");
const GIST_LENGTH = 200;

export function nameOf({ name, displayName }: { name: string; displayName: string }): string {
  return displayName || name;
}

export function senderOf({ sender, displayName }: Message): string {
  return nameOf({ name: sender, displayName });
}

/** An account's name, which nobody else can have. */
export function handle(name: string): string {
  return `@${isolate(name)}`;
}

export function names(all: string[]): string {
  const shown = all.slice(0, NAMES_SHOWN).map(isolate);
  if (all.length > NAMES_SHOWN) shown.push(count(all.length - NAMES_SHOWN, "other"));
  return LIST.format(shown);
}

export function title({ displayName, title }: Group): string {
  return displayName || title || "Untitled group";
}

/** What a conversation is. Anybody can give a group a person's name as its title. */
export function nature({ direct, memberCount }: Group): string {
  return direct === undefined ? `Group · ${count(memberCount, "member")}` : "Direct chat";
}

/** Why nothing can be sent to a group, if that is so. */
export function closed(group: Group): string | undefined {
  const reasons: Partial<Record<GroupStatus, string>> = {
    [GroupStatus.REMOVED]: "You were removed. You keep the history, and can read nothing new.",
    [GroupStatus.LEFT]: "You have left. You keep the history.",
    [GroupStatus.CLONED]: "A copy of this device was active here, so it has revoked itself.",
    [GroupStatus.DECLINED]: "You declined this invitation.",
  };
  return reasons[group.status];
}

/** The start of what a message has. */
export function gist({ deleted, text, attachment }: Message): string {
  if (deleted) return "Deleted message";
  return text.slice(0, GIST_LENGTH) || (attachment?.name ?? "Content for another app");
}
