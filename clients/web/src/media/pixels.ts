/** Images as pixels. Nothing else of somebody's file ever gets into the page. */

import type { Bytes } from "./bytes.js";
import { formatOf } from "./formats.js";

/** A small file can state a huge size, and each pixel takes 4 bytes. */
const MOST_PIXELS = 64e6;
const AVATAR_SIDE = 384;

/** Decodes somebody's image, and scales it down until its longer side has at most `side` pixels. */
export async function decode(file: Bytes, side: number): Promise<ImageBitmap> {
  const format = formatOf(file);
  if (!format?.size) throw new Error("the file is no image that can be shown");
  const { width, height } = format.size(file);
  if (width * height > MOST_PIXELS) throw new Error("the image has too many pixels to be shown");
  const whole = await createImageBitmap(new Blob([file], { type: format.mediaType }));
  const scale = Math.min(1, side / Math.max(whole.width, whole.height));
  return fill(whole, whole.width * scale, whole.height * scale).transferToImageBitmap();
}

/** Makes an avatar or a group's image: the middle of the user's picture, as a new small JPEG. */
export async function avatar(file: Blob): Promise<Bytes> {
  const whole = await createImageBitmap(file).catch(() => {
    throw new Error("this browser cannot read that file as an image");
  });
  const canvas = fill(whole, AVATAR_SIDE, AVATAR_SIDE, "white");
  const encoded = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
  return new Uint8Array(await encoded.arrayBuffer());
}

/** Gives a canvas that the image covers, and frees the image. */
function fill(image: ImageBitmap, wide: number, high: number, ground = "#0000"): OffscreenCanvas {
  const canvas = new OffscreenCanvas(Math.ceil(wide), Math.ceil(high));
  const context = canvas.getContext("2d");
  if (!context) throw new Error("this browser cannot draw");
  const scale = Math.max(canvas.width / image.width, canvas.height / image.height);
  const [width, height] = [image.width * scale, image.height * scale];
  context.fillStyle = ground;
  context.imageSmoothingQuality = "high";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, (canvas.width - width) / 2, (canvas.height - height) / 2, width, height);
  image.close();
  return canvas;
}
