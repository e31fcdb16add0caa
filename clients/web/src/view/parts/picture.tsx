/** Pixels on the page, and the avatars that are made of them. */

import { type JSX, createContext } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import type { Group } from "sheaf-api";

import type { Pictures } from "../../state/pictures.js";
import { title } from "../../words/names.js";
import { useLoaded } from "./hooks.js";
import { Icon } from "./icon.js";

/** Where avatars come from. One that has failed is tried again when `online` changes. */
export const Avatars = createContext<{ pictures?: Pictures; online?: boolean }>({});

export function Picture({ pixels }: { pixels: ImageBitmap }): JSX.Element {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    context?.reset();
    context?.drawImage(pixels, 0, 0);
  }, [pixels]);
  return <canvas ref={canvas} width={pixels.width} height={pixels.height} />;
}

interface AvatarProps {
  name: string;
  /** The id of its image. */
  image?: string | undefined;
  group?: boolean;
}

/** A group's is square and has no initial, so that its title cannot make it look like a person. */
export function Avatar({ name, image, group }: AvatarProps): JSX.Element {
  const { pictures, online } = useContext(Avatars);
  const { value: pixels } = useLoaded(
    () => (image === undefined ? undefined : pictures?.avatar(image)),
    [image, online],
  );
  let hue = 0;
  for (const letter of name) hue = (hue * 71 + (letter.codePointAt(0) ?? 0) * 137) % 360;
  const initial = /[\p{L}\p{N}]/u.exec(name)?.[0].toUpperCase() ?? "#";
  return (
    <span class={group ? "avatar square" : "avatar"} style={{ "--hue": hue }} aria-hidden="true">
      {pixels ? <Picture pixels={pixels} /> : group ? <Icon name="group" /> : initial}
    </span>
  );
}

export function GroupAvatar({ group }: { group: Group }): JSX.Element {
  return (
    <Avatar
      key={group.id}
      name={title(group)}
      image={group.image}
      group={group.direct === undefined}
    />
  );
}

/** A conversation's name. A group's has a symbol before it, whatever its image and title. */
export function Title({ group }: { group: Group }): JSX.Element {
  return (
    <>
      {group.direct === undefined && <Icon name="group" />}
      <bdi class="title">{title(group)}</bdi>
    </>
  );
}
