// Runs a program for wasm32-wasip1 with this process's arguments, environment and files.
import { readFileSync } from "node:fs";
import { argv, env, exit } from "node:process";
import { setFlagsFromString } from "node:v8";
import { WASI } from "node:wasi";

// With V8's fast calls, the WASI of Node.js 20 can crash the process.
setFlagsFromString("--no-turbo-fast-api-calls");

const args = argv.slice(2);
const wasi = new WASI({ version: "preview1", args, env, preopens: { "/": "/" } });
const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), wasi.getImportObject());
exit(wasi.start(instance));
