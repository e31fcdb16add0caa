/** The page's side of wasi.ts. */

import { ConsoleStdout, WASI } from "@bjorn3/browser_wasi_shim";

/** Takes a module in base64. */
export async function run(
  code: string,
  args: readonly string[],
): Promise<{ status: number; output: string }> {
  let output = "";
  const terminal = ConsoleStdout.lineBuffered((line) => (output += `${line}\n`));
  const wasi = new WASI(["program", ...args], [], [terminal, terminal, terminal], { debug: false });
  const { instance } = await WebAssembly.instantiateStreaming(
    fetch(`data:application/wasm;base64,${code}`),
    { wasi_snapshot_preview1: wasi.wasiImport },
  );
  const status = wasi.start(instance as Parameters<WASI["start"]>[0]);
  return { status, output };
}
