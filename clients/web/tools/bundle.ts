/** Writes the page into a folder: the one that the daemon embeds, or the one that needs no daemon. */

import { copyFile, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";

import { build } from "esbuild";

const CLIENT = "../typescript";
const MODULE = "sheaf_web_bg.wasm";

const [kind, outdir] = process.argv.slice(2);
if (outdir === undefined) throw new Error("usage: bundle with-daemon|standalone FOLDER");
const standalone = kind === "standalone";

await build({
  entryPoints: [
    { in: standalone ? "src/standalone.tsx" : "src/with-daemon.ts", out: "app" },
    { in: "src/styles/index.css", out: "app" },
    ...(standalone ? [{ in: `${CLIENT}/src/browser/worker.ts`, out: "worker" }] : []),
  ],
  outdir,
  bundle: true,
  // The client lies in another package, and has to find the same copies as this one.
  alias: {
    "@bufbuild/protobuf": "@bufbuild/protobuf",
    "@connectrpc/connect": "@connectrpc/connect",
  },
  minify: true,
  lineLimit: 200,
  format: "esm",
  target: "es2023",
  legalComments: "none",
  banner: { js: "// Made by `make -C clients/web`. For the libraries, see licenses.txt." },
});
for (const name of ["index.html", "icon.svg"]) {
  await copyFile(join("src", name), join(outdir, name));
}
if (standalone) await copyFile(join(CLIENT, "wasm", MODULE), join(outdir, MODULE));

/** Some packages have their notices only at the top of their source files. */
async function notice(file: string): Promise<string> {
  const source = await readFile(join("node_modules", file), "utf8");
  const comment = /^(\/\/.*\n)+/.exec(source)?.[0];
  return comment?.replaceAll(/^\/\/ ?/gm, "") ?? source;
}

const notices = {
  preact: await notice("preact/LICENSE"),
  "@bufbuild/protobuf": await notice("@bufbuild/protobuf/dist/esm/create.js"),
  "@bufbuild/protobuf, varint.js": await notice("@bufbuild/protobuf/dist/esm/wire/varint.js"),
  "@connectrpc/connect and connect-web": await notice("@connectrpc/connect/dist/esm/code.js"),
  qr: await notice("qr/LICENSE-MIT"),
  "crc-32": "Copyright (C) 2014-present SheetJS LLC, under the Apache License\n",
  "The Apache License": await readFile("../../LICENSE-APACHE", "utf8"),
};
const sections = Object.entries(notices).map(([name, text]) => `== ${name} ==\n\n${text}`);
await writeFile(join(outdir, "licenses.txt"), sections.join("\n"));
