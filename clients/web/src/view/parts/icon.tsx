/** Icons, and buttons that have only one. */

import type { JSX } from "preact";

const ICONS = {
  archive: "M4 5h16v4H4zM5 9v10h14V9M10 13h4",
  back: "M15 5l-7 7 7 7",
  bell: "M6 17V11a6 6 0 0112 0v6M4 17h16M10 20h4",
  block: "M12 3a9 9 0 100 18 9 9 0 000-18zM6 6l12 12",
  camera: "M4 8h4l1.5-3h5L16 8h4v11H4zM12 10a3 3 0 100 6 3 3 0 000-6z",
  check: "M5 13l5 5 9-11",
  clip: "M19 11l-7 7a4.5 4.5 0 01-6.5-6.5l7-7a3 3 0 014.3 4.3l-7 7a1.5 1.5 0 01-2.2-2.2L14 7",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  device: "M7 3h10v18H7zM11 18h2",
  down: "M6 9l6 6 6-6",
  file: "M12 4v11M7 11l5 5 5-5M5 20h14",
  flag: "M6 21V4h12l-3 4 3 4H6",
  forward: "M15 6l5 5-5 5M20 11H10a6 6 0 00-6 6v1",
  group:
    "M9 5a3.5 3.5 0 100 7 3.5 3.5 0 000-7zM3 19c0-5 12-5 12 0M16 5.5a3.5 3.5 0 010 6M18 15.5c2 .5 3 2 3 3.5",
  info: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 11v5M12 8v.01",
  keyboard: "M3 6h18v12H3zM7 10v.01M12 10v.01M17 10v.01M8 14h8",
  link: "M10 14a4 4 0 006 0l3-3a4 4 0 00-6-6l-1 1M14 10a4 4 0 00-6 0l-3 3a4 4 0 006 6l1-1",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 017 0v3",
  message: "M4 5h16v11H10l-4 4v-4H4z",
  more: "M5 12a1 1 0 100 .01M13 12a1 1 0 100 .01M21 12a1 1 0 100 .01",
  muted: "M6 17v-6M9 5.8a6 6 0 019 5.2v2M4 17h13M10 20h4M4 4l16 16",
  pencil: "M4 20l1-5L16 4l4 4L9 19z",
  person: "M12 4a4 4 0 100 8 4 4 0 000-8zM5 20c0-6 14-6 14 0",
  pin: "M9 4h6v6l3 4H6l3-4zM12 14v7",
  plus: "M12 5v14M5 12h14",
  remove: "M10 4a4 4 0 100 8 4 4 0 000-8zM3 20c0-6 14-6 14 0M17 11h5",
  reply: "M9 6l-5 5 5 5M4 11h10a6 6 0 016 6v1",
  rotate: "M20 4v5h-5M4 20v-5h5M20 9A8.5 8.5 0 004.5 9M4 15a8.5 8.5 0 0015.5 0",
  search: "M11 4a7 7 0 100 14 7 7 0 000-14zM16 16l5 5",
  send: "M12 19V5M6 11l6-6 6 6",
  settings:
    "M4 7h8M18 7h2M4 17h2M12 17h8M15 4a3 3 0 100 6 3 3 0 000-6zM9 14a3 3 0 100 6 3 3 0 000-6z",
  shield: "M12 3l7 3v6c0 4-3 7-7 9-4-2-7-5-7-9V6z",
  star: "M12 3l3 6 6 1-4.5 4.5 1 6.5-5.5-3-5.5 3 1-6.5L3 10l6-1z",
  timer: "M12 5a8 8 0 100 16 8 8 0 000-16zM12 9v4l2 2M10 2h4",
  trash: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
};

export type IconName = keyof typeof ICONS;

/** Without a label, it is only decoration. */
export function Icon({ name, label }: { name: IconName; label?: string }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" role="img" aria-label={label} aria-hidden={!label}>
      <path d={ICONS[name]} />
    </svg>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  class?: string;
  tabIndex?: number;
  onClick: (event: MouseEvent) => void;
}

export function IconButton({ icon, label, class: extra, ...rest }: IconButtonProps): JSX.Element {
  return (
    <button type="button" class={`round ${extra ?? ""}`} title={label} aria-label={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
