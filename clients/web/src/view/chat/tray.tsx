/** The files that are to go with the next message. */

import type { JSX } from "preact";

import { mayShow } from "../../media/formats.js";
import { withoutMetadata } from "../../media/photo.js";
import { explain } from "../../state/api.js";
import { isolate } from "../../words/text.js";
import type { Page } from "../page.js";
import { useLoaded } from "../parts/hooks.js";
import { IconButton } from "../parts/icon.js";
import { Picture } from "../parts/picture.js";
import { FileLabel } from "./attachment.js";

const MOST_FILES = 32;
const THUMBNAIL_SIDE = 128;

/** Every file comes this way, whether it was picked, pasted or dropped. */
export async function attach(
  page: Page,
  group: string,
  files: FileList | null | undefined,
): Promise<void> {
  const {
    session,
    desk: { drafts },
  } = page;
  for (const file of Array.from(files ?? [])) {
    try {
      if (drafts.files(group).length >= MOST_FILES) throw new Error("at most 32 files go at once");
      const bare = await withoutMetadata(file);
      drafts.setFiles(group, [...drafts.files(group), bare]);
      session.onChange();
    } catch (error) {
      session.tell(`${isolate(file.name)} was not attached. ${explain(error)}`);
    }
  }
}

export function Tray({ page, group }: { page: Page; group: string }): JSX.Element | null {
  const {
    session,
    desk: { drafts },
  } = page;
  const files = drafts.files(group);
  if (files.length === 0) return null;
  const remove = (file: File): void => {
    drafts.setFiles(
      group,
      files.filter((it) => it !== file),
    );
    session.onChange();
  };
  return (
    <ul class="tray" aria-label="Files to send">
      {files.map((file) => (
        <li key={file} class="file">
          <Thumbnail page={page} file={file} />
          <FileLabel name={file.name} size={file.size} />
          <IconButton icon="close" label={`Take out ${file.name}`} onClick={() => remove(file)} />
        </li>
      ))}
    </ul>
  );
}

function Thumbnail({ page, file }: { page: Page; file: File }): JSX.Element | null {
  const { value: pixels } = useLoaded(
    (signal) =>
      mayShow(file.type) ? page.session.pictures.preview(file, THUMBNAIL_SIDE, signal) : undefined,
    [file],
  );
  return pixels ? <Picture pixels={pixels} /> : null;
}
