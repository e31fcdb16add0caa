/** Handing a link to another device, and taking one, as text or as a QR code. */

import type { JSX } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { encodeQR } from "qr";
import { decodeQR } from "qr/decode.js";

import { pause } from "../../state/api.js";
import { Problem } from "./form.js";
import { useLoaded } from "./hooks.js";
import { Icon } from "./icon.js";

const SCAN_MS = 150;

export function SharedLink({ link }: { link: string }): JSX.Element {
  const text = useRef<HTMLParagraphElement>(null);
  const [copied, setCopied] = useState<string>();
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(link);
      setCopied(link);
    } catch {
      // A page beyond loopback and without HTTPS has no clipboard.
      if (text.current) getSelection()?.selectAllChildren(text.current);
    }
  };
  return (
    <>
      <QrCode text={link} />
      <p ref={text} class="secret link">
        {link}
      </p>
      <button type="button" class="button" onClick={() => void copy()}>
        <Icon name={copied === link ? "check" : "copy"} />{" "}
        {copied === link ? "Copied" : "Copy the link"}
      </button>
    </>
  );
}

function QrCode({ text }: { text: string }): JSX.Element | null {
  const rows = useMemo(() => {
    try {
      return encodeQR(text, "raw", { border: 4 });
    } catch {
      // A relay with very many addresses makes a link too long for one.
      return undefined;
    }
  }, [text]);
  if (!rows) return null;
  const squares = rows.flatMap((row, y) =>
    row.map((dark, x) => (dark ? `M${String(x)} ${String(y)}h1v1h-1z` : "")),
  );
  const side = String(rows.length);
  return (
    <svg class="qr" viewBox={`0 0 ${side} ${side}`} role="img" aria-label="QR code">
      <path d={squares.join("")} />
    </svg>
  );
}

/** The form's field "link", which the camera can fill in. */
export function LinkField({ hint }: { hint: string }): JSX.Element {
  const [link, setLink] = useState("");
  const [scanning, setScanning] = useState(false);
  const found = (text: string): void => {
    setLink(text);
    setScanning(false);
  };
  return (
    <>
      <label>
        Link
        <input
          name="link"
          placeholder={hint}
          value={link}
          required
          autocapitalize="none"
          spellcheck={false}
          onInput={(it) => setLink(it.currentTarget.value)}
        />
      </label>
      {scanning && <Scanner onFound={found} />}
      {"mediaDevices" in navigator && (
        <button type="button" class="button" onClick={() => setScanning(!scanning)}>
          <Icon name="camera" /> {scanning ? "Stop the camera" : "Scan a QR code"}
        </button>
      )}
    </>
  );
}

function Scanner({ onFound }: { onFound: (text: string) => void }): JSX.Element {
  const video = useRef<HTMLVideoElement>(null);
  const { problem } = useLoaded(async (signal) => {
    const camera = await navigator.mediaDevices.getUserMedia({
      video: { facingMode: "environment", width: 1280 },
    });
    try {
      if (video.current) video.current.srcObject = camera;
      while (!signal.aborted) {
        const text = video.current && read(video.current);
        if (text) onFound(text);
        await pause(SCAN_MS);
      }
    } finally {
      for (const track of camera.getTracks()) track.stop();
    }
  }, []);
  if (problem !== undefined) return <Problem text={`The camera does not start: ${problem}`} />;
  return <video ref={video} class="camera" autoplay muted playsInline />;
}

function read(video: HTMLVideoElement): string | undefined {
  const { videoWidth: width, videoHeight: height } = video;
  try {
    const context = new OffscreenCanvas(width, height).getContext("2d");
    context?.drawImage(video, 0, 0);
    return context ? decodeQR(context.getImageData(0, 0, width, height)) : undefined;
  } catch {
    // There is no frame yet, or no code in it.
    return undefined;
  }
}
