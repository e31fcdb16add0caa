/** The daemon's data, in words. */

import {
  Distrust,
  type Event,
  type Event_Changed,
  Event_Gap_Cause,
  type Event_Updated,
  type Group,
  GroupStatus,
  SkipReason,
  type Skipped,
} from "sheaf-api";

const NAMES_SHOWN = 4;
const UNITS = { week: 604_800n, day: 86_400n, hour: 3600n, minute: 60n, second: 1n };

/** Keeps somebody's text from reordering the sentence around it. */
export function isolate(text: string): string {
  return `\u2068${text.replaceAll(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd")}\u2069`;
}

export function count(amount: number | bigint, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${Number(amount) === 1 ? "" : "s"}`;
}

/** A length of time, exactly, such as "1 day 12 hours". */
export function duration(seconds: bigint): string {
  const parts = [];
  let rest = seconds;
  for (const [unit, size] of Object.entries(UNITS)) {
    // 30 days are not "4 weeks 2 days".
    if (rest < size || (unit === "week" && rest % size !== 0n)) continue;
    parts.push(count(rest / size, unit));
    rest %= size;
  }
  return parts.join(" ");
}

export function names(all: string[]): string {
  const shown = all.slice(0, NAMES_SHOWN).map(isolate);
  if (all.length > NAMES_SHOWN) shown.push(count(all.length - NAMES_SHOWN, "other"));
  return new Intl.ListFormat("en-GB").format(shown);
}

export function title(group: Group): string {
  return group.title === "" ? "Untitled group" : group.title;
}

/** What a conversation is. Anybody can give a group a person's name as its title. */
export function nature({ direct, memberCount }: Group): string {
  return direct === undefined ? `Group · ${count(memberCount, "member")}` : "Direct chat";
}

/** Formats a time. If the sender's clock gave an impossible one, the result is "Invalid Date". */
export function when(seconds: bigint): string {
  const date = new Date(Number(seconds) * 1000);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? {} : ({ month: "short", day: "numeric" } as const);
  return date.toLocaleString(undefined, { ...day, hour: "numeric", minute: "2-digit" });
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

export function commit(change: Event_Changed): string {
  const lists: [string, string[]][] = [
    ["added", change.added],
    ["removed", change.removed],
    ["saw off", change.left],
    ["added a device of", change.linked],
    ["dropped a revoked device of", change.revoked],
    ["took in the new account key of", change.rekeyed],
    ["left out an unused device of", change.evicted],
    ["promoted", change.promoted],
    ["demoted", change.demoted],
  ];
  const deeds = lists.flatMap(([did, who]) => (who.length > 0 ? `${did} ${names(who)}` : []));
  if (change.repairAfter !== undefined) deeds.push("repaired their keys");
  if (change.heir !== undefined)
    deeds.push(`named ${change.heir ? isolate(change.heir) : "nobody"} as heir`);
  if (change.anyoneMayAdd !== undefined) {
    deeds.push(`let ${change.anyoneMayAdd ? "anyone" : "only admins"} add people`);
  }
  if (deeds.length === 0) deeds.push(change.rotated ? "rotated keys" : "made a commit");
  return `${isolate(change.by)} ${deeds.join(", ")}`;
}

function update({ by, title, description, disappearAfter }: Event_Updated): string {
  const deeds = [];
  if (title !== undefined) deeds.push(`set the title to “${isolate(title)}”`);
  if (description !== undefined) deeds.push("changed the description");
  if (disappearAfter === 0n) deeds.push("turned off disappearing messages");
  if (disappearAfter) deeds.push(`made messages disappear after ${duration(disappearAfter)}`);
  return `${isolate(by)} ${deeds.join(", ")}`;
}

/** The sentence for an everyday event. */
export function news({ kind, seq }: Event): string | undefined {
  switch (kind.case) {
    case "joined":
      return `${isolate(kind.value.by)} ${seq === 1n ? "started the conversation" : "added you"}`;
    case "leaving":
      return `${isolate(kind.value.name)} is leaving`;
    case "updated":
      return update(kind.value);
    default:
      return undefined;
  }
}

/** The sentence for any other event that is no message and no commit. */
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
