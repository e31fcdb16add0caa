/** Numbers, sizes and times, in words. */

const UNITS = { week: 604_800n, day: 86_400n, hour: 3600n, minute: 60n, second: 1n };

export function count(amount: number | bigint, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${Number(amount) === 1 ? "" : "s"}`;
}

export function fileSize(amount: number | bigint): string {
  const bytes = Number(amount);
  if (bytes < 1000) return count(bytes, "byte");
  const power = Math.min(3, Math.floor(Math.log10(bytes) / 3));
  const rounded = (bytes / 1000 ** power).toLocaleString("en", { maximumFractionDigits: 1 });
  return `${rounded} ${"kMG".charAt(power - 1)}B`;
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

function date(seconds: bigint): Date {
  return new Date(Number(seconds) * 1000);
}

/** A sender's clock may give an impossible time. */
function formatter(options: Intl.DateTimeFormatOptions): (seconds: bigint) => string {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (seconds) =>
    isNaN(date(seconds).getTime()) ? "No valid time" : format.format(date(seconds));
}

export const clock = formatter({ hour: "numeric", minute: "2-digit" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" });
const dayOfThisYear = formatter({ month: "short", day: "numeric" });
const dayOfAnyYear = formatter({ dateStyle: "medium" });

export function sameDay(one: bigint, other: bigint): boolean {
  return date(one).toDateString() === date(other).toDateString();
}

export function day(seconds: bigint): string {
  const now = BigInt(Date.now()) / 1000n;
  if (sameDay(seconds, now)) return "Today";
  if (sameDay(seconds, now - UNITS.day)) return "Yesterday";
  const thisYear = date(seconds).getFullYear() === date(now).getFullYear();
  return thisYear ? dayOfThisYear(seconds) : dayOfAnyYear(seconds);
}

/** The time if it is today's, and otherwise the day. */
export function when(seconds: bigint): string {
  return day(seconds) === "Today" ? clock(seconds) : day(seconds);
}
