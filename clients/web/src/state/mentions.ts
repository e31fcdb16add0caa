/** Mentions, which stand in a text as "@" and an account's name. */

import type { Member } from "sheaf-api";

import { fold, literal } from "../words/text.js";

const MOST = 256;
const OFFERED = 6;

/** Finds the mentions of these names. Its one group is the whole mention. */
export function mentionsOf(names: string[]): RegExp | undefined {
  if (names.length === 0) return undefined;
  const any = names
    .toSorted((a, b) => b.length - a.length)
    .map(literal)
    .join("|");
  return new RegExp(`(?<![\\p{L}\\p{N}])(@(?:${any}))(?![\\p{L}\\p{N}_])`, "giu");
}

/** The members that a text mentions. */
export function mentioned(text: string, members: Member[]): string[] {
  const names = text.includes("@") ? members.map((it) => it.name) : [];
  const pattern = mentionsOf(names);
  const found = new Set(pattern && Array.from(text.matchAll(pattern), ([it]) => it.toLowerCase()));
  return names.filter((it) => found.has(`@${it.toLowerCase()}`)).slice(0, MOST);
}

/** If the text before the caret ends in the start of a mention: where that is, and who fits. */
export function completions(before: string, members: Member[]): { at: number; fitting: Member[] } {
  const begun = /(?<![\p{L}\p{N}])@([^\s@]{0,64})$/u.exec(before);
  if (!begun) return { at: 0, fitting: [] };
  const typed = fold(begun[1] ?? "");
  const fitting = members.filter(({ name, displayName }) =>
    [name, ...displayName.split(" ")].some((it) => fold(it).startsWith(typed)),
  );
  return { at: begun.index, fitting: fitting.slice(0, OFFERED) };
}
