/** Events and warnings, in words. */

import {
  Distrust,
  type Event,
  type Event_Changed,
  Event_Gap_Cause,
  type Event_Updated,
  SkipReason,
  type Skipped,
} from "sheaf-api";

import { count, duration } from "./amounts.js";
import { handle, names } from "./names.js";
import { isolate } from "./text.js";

/** Gives what to call the account of a name. A warning has the account's own name instead. */
export type Who = (name: string) => string;

export function distrust(reason: Distrust): string {
  const reasons: Partial<Record<Distrust, string>> = {
    [Distrust.KEY_CHANGED]: "this name, or one like it, was first seen with another key",
    [Distrust.DECEPTIVE_NAME]: "the name has characters that could deceive",
    [Distrust.WAS_REMOVED]:
      "the account was removed before the relay lost data, or may have been added by one that was",
    [Distrust.OUTSIDER]: "it is a third account in a direct conversation",
    [Distrust.WITHDRAWN]: "you have withdrawn your trust in this key",
    [Distrust.REPLACED]: "the account's key was replaced from an unknown device, or twice",
    [Distrust.NOT_LOGGED]: "the relay's log of keys does not list this key under the name",
  };
  return reasons[reason] ?? "the account is not trusted";
}

export function skipped({ name, reason }: Skipped): string {
  const reasons: Partial<Record<SkipReason, string>> = {
    [SkipReason.UNKNOWN_ACCOUNT]: "there is no such account",
    [SkipReason.ALREADY_MEMBER]: "already a member",
    [SkipReason.NO_KEY_PACKAGE]: "the account has no usable key package",
    [SkipReason.KEY_CHANGED]: "the account's key is not the one that this device knows",
    [SkipReason.UPGRADE_NEEDED]: "its devices need a newer release of Sheaf for this group",
  };
  return `${isolate(name)} was not added: ${reasons[reason] ?? "refused"}`;
}

export function commit(change: Event_Changed, who: Who): string {
  const lists: [string, string[]][] = [
    ["added", change.added.filter((it) => !change.byLink.includes(it))],
    ["removed", change.removed],
    ["saw off", change.left],
    ["added a device of", change.linked],
    ["dropped a revoked device of", change.revoked],
    ["took in the new account key of", change.rekeyed],
    ["left out an unused device of", change.evicted],
    ["promoted", change.promoted],
    ["demoted", change.demoted],
  ];
  const deeds = lists.flatMap(([did, all]) =>
    all.length > 0 ? `${did} ${names(all.map(who))}` : [],
  );
  if (change.linksChanged && change.byLink.length === 0) deeds.push("changed the invite links");
  if (change.repairAfter !== undefined) deeds.push("repaired their keys");
  if (change.heir !== undefined)
    deeds.push(`named ${change.heir ? isolate(who(change.heir)) : "nobody"} as heir`);
  if (change.anyoneMayAdd !== undefined) {
    deeds.push(`let ${change.anyoneMayAdd ? "anyone" : "only admins"} add people`);
  }
  const joined = change.byLink.length > 0 && `${names(change.byLink.map(who))} joined by a link`;
  if (deeds.length === 0 && !joined) deeds.push(change.rotated ? "rotated keys" : "made a commit");
  const done = deeds.length > 0 && `${isolate(who(change.by))} ${deeds.join(", ")}`;
  return [joined, done].filter(Boolean).join("; ");
}

function update(change: Event_Updated, who: Who): string {
  const { by, title, description, disappearAfter, sharesHistory } = change;
  const deeds = [];
  if (title !== undefined) deeds.push(`set the title to “${isolate(title)}”`);
  if (description !== undefined) deeds.push("changed the description");
  if (disappearAfter === 0n) deeds.push("turned off disappearing messages");
  if (disappearAfter) deeds.push(`made messages disappear after ${duration(disappearAfter)}`);
  if (change.image) deeds.push("changed the image");
  if (sharesHistory !== undefined) {
    deeds.push(`let new members read ${sharesHistory ? "recent" : "no earlier"} messages`);
  }
  return `${isolate(who(by))} ${deeds.join(", ") || "changed an app's data"}`;
}

/** The sentence for an everyday event. */
export function news({ kind, seq }: Event, who: Who): string | undefined {
  switch (kind.case) {
    case "joined":
      return `${isolate(who(kind.value.by))} ${seq === 1n ? "started the conversation" : "added you"}`;
    case "leaving":
      return `${isolate(who(kind.value.name))} is leaving`;
    case "updated":
      return update(kind.value, who);
    case "changed":
      return commit(kind.value, who);
    case "joinRequested":
      return `${handle(kind.value.name)} ${kind.value.waiting ? "asked" : "no longer waits"} to join`;
    default:
      return undefined;
  }
}

/** The sentence for any other notice. */
export function warning({ kind }: Event): string {
  switch (kind.case) {
    case "gap":
      if (kind.value.cause === Event_Gap_Cause.ROLLED_BACK) {
        return `The relay lost ${count(kind.value.messages, "message")} from ${isolate(kind.value.sender ?? "a member")}`;
      }
      if (kind.value.cause === Event_Gap_Cause.AWAY) {
        return "This device was away for too long to get what was said meanwhile";
      }
      return `This device is missing ${count(kind.value.messages, "message")} here`;
    case "unreadable":
      if (kind.value.newer) {
        return `${isolate(kind.value.sender ?? "A member")} sent something that only a later release can show`;
      }
      return `A message said to be from ${isolate(kind.value.sender ?? "a member")} is unreadable`;
    case "cannotOpen":
      return `This device cannot open a commit by ${isolate(kind.value.by)}, and repairs itself`;
    case "restored":
      return "This device was restored from a backup or copied, and repairs itself";
    case "cloned":
      return "A copy of this device was active, so it has revoked itself";
    case "copied":
      return kind.value.revoked
        ? `A device of ${isolate(kind.value.name)} was copied, and has revoked itself`
        : `A device of ${isolate(kind.value.name)} was restored from a backup or copied`;
    case "untrusted":
      return `Verify or remove ${isolate(kind.value.name)}: ${distrust(kind.value.reason)}`;
    case "rolledBack":
      return "The relay has lost entries. An admin's device will continue the group";
    case "continued":
      return `${isolate(kind.value.by)} continued the group with new keys`;
    case "split":
      return `${isolate(kind.value.name)} has moved on to another continuation of the group`;
    case "relayFault":
      return `The relay broke the protocol: ${isolate(kind.value.detail)}`;
    case "keyLogRestored":
      return "The relay has lost part of its log of keys. If this recurs, compare safety numbers";
    case "notAdded":
      return skipped(kind.value);
    case "failed":
      return `Given up: ${isolate(kind.value.request)}: ${isolate(kind.value.reason)}`;
    default:
      return "Something happened that this page cannot show";
  }
}
