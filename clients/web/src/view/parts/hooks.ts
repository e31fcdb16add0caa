/** Hooks and handlers that several panes use. */

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { explain } from "../../state/api.js";

/** A click handler that skips the second click of a double click, when another row may be there. */
export function once(act: () => void): (event: MouseEvent) => void {
  return ({ detail }) => {
    if (detail < 2) act();
  };
}

/** Aborts when the component leaves the page, for a call or an answer that outlasts it. */
export function useLifetime(): AbortSignal {
  const [lifetime] = useState(() => new AbortController());
  useLayoutEffect(() => () => lifetime.abort(), [lifetime]);
  return lifetime.signal;
}

export interface Loaded<T> {
  value?: T | undefined;
  problem?: string;
}

/** Loads something, and again when an input changes. Meanwhile it gives what it had. */
export function useLoaded<T>(
  load: (signal: AbortSignal) => Promise<T> | undefined,
  inputs: unknown[],
): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(() => {
    const call = new AbortController();
    const settle = (to: Loaded<T>): void => {
      if (!call.signal.aborted) setLoaded(to);
    };
    Promise.resolve(load(call.signal)).then(
      (value) => settle({ value }),
      (error: unknown) => settle({ problem: explain(error) }),
    );
    return () => call.abort();
  }, inputs);
  return loaded;
}

/** Runs an effect when a value changes, and not at first. */
export function useChange(value: unknown, effect: () => void): void {
  const last = useRef(value);
  useLayoutEffect(() => {
    if (last.current !== value) effect();
    last.current = value;
  }, [value]);
}

/** Lets the arrow keys, Home and End move the focus among the elements that fit a selector. */
export function arrows(selector: string): (event: KeyboardEvent) => void {
  return (event) => {
    if (event.altKey || !(event.currentTarget instanceof Element)) return;
    const all = Array.from(event.currentTarget.querySelectorAll<HTMLElement>(selector));
    const at = all.findIndex((it) => it.contains(document.activeElement));
    const ends = event.target instanceof HTMLInputElement ? {} : { Home: 0, End: all.length - 1 };
    const to = ({ ArrowUp: at - 1, ArrowDown: at + 1, ...ends } as Record<string, number>)[
      event.key
    ];
    if (to === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    all[to]?.focus();
  };
}
