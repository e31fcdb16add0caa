import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";

import { NotInstalledError, StartError } from "../errors.js";
import { describe, hasCode } from "./system.js";

const STDERR_CHARACTERS = 8192;
/** The daemon gives requests under way 5 seconds, and then closes its store. */
const STOP_MS = 20_000;

/** A `sheafd` that ends with this process, however that ends, and does not keep it alive. */
export class Child {
  /** Settles once it has ended, with how it did. */
  readonly ended: Promise<string>;
  readonly #process: ChildProcessWithoutNullStreams;
  #stderr = "";

  /** An empty passphrase overrides the one in the environment. */
  constructor(program: string, options: string[], passphrase: string | undefined) {
    this.#process = spawn(program, [...options, "--until-stdin-closes"], {
      env: { ...process.env, SHEAF_PASSPHRASE: passphrase ?? process.env.SHEAF_PASSPHRASE },
      // Ctrl-C is for the app, which may have something left to send.
      detached: true,
    });
    this.ended = new Promise((resolve) => {
      this.#process.once("close", (code, signal) => {
        resolve(signal ?? `exit code ${String(code)}`);
      });
    });
    this.#process.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_CHARACTERS);
    });
  }

  get running(): boolean {
    return this.#process.exitCode === null && this.#process.signalCode === null;
  }

  /** Waits for the line that says that it listens. If `signal` aborts first, it is killed. */
  async listening(signal: AbortSignal): Promise<void> {
    const { spawnfile, stdin, stdout, stderr } = this.#process;
    try {
      await once(this.#process, "spawn");
    } catch (error) {
      if (!hasCode(error, "ENOENT")) {
        throw new StartError(`cannot run ${spawnfile}: ${describe(error)}`);
      }
      throw new NotInstalledError(
        `${spawnfile} ${spawnfile.includes("/") ? "does not exist" : "is not on the PATH"}; ` +
          "to install it, run `cargo install --locked --path daemon` in a checkout of Sheaf",
      );
    }
    const line = once(stdout, "data", { signal }).then(
      () => undefined,
      () => "it took too long",
    );
    const failure = await Promise.race([line, this.ended]);
    if (failure !== undefined) {
      this.#process.kill("SIGKILL");
      throw new StartError(`sheafd did not start (${failure})`, this.#stderr.trim());
    }
    this.#process.unref();
    for (const pipe of [stdin, stdout.resume(), stderr]) (pipe as Socket).unref();
  }

  async stop(): Promise<void> {
    // The timer also keeps this process alive for the wait.
    const timer = setTimeout(() => this.#process.kill("SIGKILL"), STOP_MS);
    this.#process.stdin.destroy();
    await this.ended;
    clearTimeout(timer);
  }
}
