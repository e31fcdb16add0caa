/** The field for an avatar or a group's image. */

import type { JSX } from "preact";

import { avatar } from "../../media/pixels.js";
import { Check, chosenFile } from "./form.js";

export function ImageField({ isSet }: { isSet: boolean }): JSX.Element {
  return (
    <>
      <label>
        Picture
        <input type="file" name="image" accept="image/*" />
      </label>
      {isSet && <Check label="Remove the present one" name="no image" />}
    </>
  );
}

/** The image for a request. It is absent if the present one is to stay. */
export async function chosenImage(form: FormData): Promise<{ data: Uint8Array } | undefined> {
  const file = chosenFile(form, "image");
  if (file) return { data: await avatar(file) };
  return form.has("no image") ? { data: new Uint8Array() } : undefined;
}
