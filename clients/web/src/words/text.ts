/** Handling people's text. */

/** Keeps somebody's text from reordering the sentence around it. */
export function isolate(text: string): string {
  return `\u2068${text.replaceAll(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd")}\u2069`;
}

/** A text without its letter case and accents, for comparing. */
export function fold(text: string): string {
  return text.normalize("NFKD").replaceAll(/\p{M}/gu, "").toLowerCase();
}

/** A regular expression's source that fits just this text. */
export function literal(text: string): string {
  return text.replaceAll(/[$()*+./?[\\\]^{|}]/g, "\\$&");
}
