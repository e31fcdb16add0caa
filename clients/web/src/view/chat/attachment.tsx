/** A message's file: a preview if it is an image, and a button that saves it. */

import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { type Attachment as Described, GroupStatus, type Message, MessageState } from "sheaf-api";

import { mayShow } from "../../media/formats.js";
import { attachment, save } from "../../state/downloads.js";
import { fileSize } from "../../words/amounts.js";
import { isolate } from "../../words/text.js";
import type { OpenProps, Page } from "../page.js";
import { Dialog } from "../parts/dialog.js";
import { Problem } from "../parts/form.js";
import { useLoaded } from "../parts/hooks.js";
import { Icon } from "../parts/icon.js";
import { Picture } from "../parts/picture.js";

/** The daemon fetches files of up to this size by itself. */
const MOST_BYTES = 10n << 20n;
/** The longer side of a preview, and of the image in its dialog. */
const [SMALL, LARGE] = [640, 2560];

interface Props {
  page: Page;
  message: Message;
  file: Described;
  tabIndex?: number;
}

export function Attachment({ group, ...props }: OpenProps & Props): JSX.Element {
  const { page, message, file, tabIndex } = props;
  const { pictures, connected, transfers } = page.session;
  const welcome = message.own || (message.trusted && group.status !== GroupStatus.REQUEST);
  const wanted = welcome && file.size <= MOST_BYTES && mayShow(file.mediaType);
  const frame = useRef<HTMLDivElement>(null);
  const [near, setNear] = useState(false);
  useEffect(() => {
    if (!wanted || !frame.current) return undefined;
    const observer = new IntersectionObserver(
      (all) => all.some((it) => it.isIntersecting) && setNear(true),
      {
        root: frame.current.closest(".history"),
        rootMargin: "100%",
      },
    );
    observer.observe(frame.current);
    return () => observer.disconnect();
  }, [wanted]);
  const { value: pixels, problem } = useLoaded(
    (signal) => (near ? pictures.preview(message, SMALL, signal) : undefined),
    [near, connected],
  );
  const moved = transfers.get(message.id);
  return (
    <div ref={frame} class="attachment">
      {wanted && problem === undefined ? (
        <button
          class="preview"
          tabIndex={tabIndex}
          aria-label={`View ${file.name}`}
          onClick={() => page.show(() => <Viewer {...props} />)}
        >
          {pixels && <Picture pixels={pixels} />}
        </button>
      ) : (
        <Save {...props} />
      )}
      {(moved !== undefined || message.state === MessageState.QUEUED) && (
        <progress value={moved ?? 0} aria-label="Transfer" />
      )}
    </div>
  );
}

function Save({ page: { session }, message, file, tabIndex }: Props): JSX.Element {
  const [busy, setBusy] = useState(false);
  const start = (): void => {
    if (busy) return;
    setBusy(true);
    save(file.name, attachment(session.api, message))
      .catch((error: unknown) => session.complain(error))
      .finally(() => setBusy(false));
  };
  return (
    <button class="file" tabIndex={tabIndex} aria-busy={busy} onClick={start}>
      <FileLabel name={file.name} size={file.size} />
    </button>
  );
}

export function FileLabel({ name, size }: { name: string; size: number | bigint }): JSX.Element {
  return (
    <>
      <Icon name="file" />
      <span class="lines">
        <bdi>{name}</bdi>
        <small>{fileSize(size)}</small>
      </span>
    </>
  );
}

function Viewer({ page, message, file }: Props): JSX.Element {
  const { pictures, thread } = page.session;
  const { value: pixels, problem } = useLoaded(
    (signal) => pictures.preview(message, LARGE, signal),
    [],
  );
  const gone = !thread?.find(message.id)?.attachment;
  useEffect(() => {
    if (gone) page.close();
  }, [gone]);
  return (
    <Dialog title={isolate(file.name)} class="viewer" onClose={page.close}>
      {pixels && <Picture pixels={pixels} />}
      <Problem text={problem} />
      <Save page={page} message={message} file={file} />
    </Dialog>
  );
}
