/** The history's scrolling: it stays at the end if it is there, and otherwise keeps its place. */

import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import type { Thread } from "../state/thread.js";

/** Within this many pixels of the end, the history counts as being there. */
const NEAR_END = 20;

/** Gives the ref for the element that scrolls, and keeps `thread.atEnd` current. */
export function useScroll(thread: Thread, onEnd: () => void): RefObject<HTMLDivElement> {
  const scroller = useRef<HTMLDivElement>(null);
  const lastTop = useRef(0);

  const notice = (): void => {
    // A hidden history has no height.
    if (!scroller.current?.clientHeight) return;
    const { scrollHeight, scrollTop, clientHeight } = scroller.current;
    const near = scrollHeight - scrollTop - clientHeight < NEAR_END;
    // Only scrolling up leaves the end. A new row or a smaller window does not.
    const atEnd = near || (thread.atEnd && scrollTop >= lastTop.current);
    const arrived = atEnd && !thread.atEnd;
    [thread.atEnd, lastTop.current] = [atEnd, scrollTop];
    if (arrived) onEnd();
  };
  const scrollTo = (top: number): void => {
    if (!scroller.current) return;
    if (scroller.current.scrollTop !== top) scroller.current.scrollTop = top;
    lastTop.current = scroller.current.scrollTop;
  };
  const follow = (): void => {
    if (thread.atEnd) scrollTo(scroller.current?.scrollHeight ?? 0);
  };

  // This runs before the rows change, and the scroll event may still be to come.
  notice();
  const anchors = thread.atEnd || !scroller.current ? [] : rowsFromTop(scroller.current);
  useLayoutEffect(() => {
    const anchor = anchors.find(({ row }) => row.isConnected);
    if (anchor) scrollTo(anchor.top + bottom(anchor.row) - anchor.bottom);
    follow();
  });

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return undefined;
    const observer = new ResizeObserver(follow);
    observer.observe(element);
    element.addEventListener("scroll", notice);
    return () => observer.disconnect();
  }, []);
  return scroller;
}

/** Where a row ends within the history. Its top moves when it gains or loses its sender's name. */
function bottom(row: HTMLElement): number {
  return row.offsetTop + row.offsetHeight;
}

function rowsFromTop(scroller: HTMLElement): { row: HTMLElement; bottom: number; top: number }[] {
  const top = scroller.scrollTop;
  const rows = Array.from(scroller.querySelectorAll<HTMLElement>(":scope > :not(.earlier)"));
  return rows.map((row) => ({ row, bottom: bottom(row), top })).filter((it) => it.bottom > top);
}
