/** A relay that takes WebSockets, and its users on the command line, for one test. */

import assert from "node:assert/strict";
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { access } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

import { program } from "./stage.js";

export interface Running {
  child: ChildProcess;
  /** Gives the next line of its output that fits. */
  line: (wanted?: RegExp) => Promise<string>;
}

export class Realm {
  readonly folder = mkdtempSync(join(tmpdir(), "sheaf-browser"));
  /** Where a browser finds the relay's files. */
  url = "";
  invite = "";
  readonly #env: NodeJS.ProcessEnv = { ...process.env, SHEAF_RELAY_LOG_LEVEL: "error" };
  readonly #children: ChildProcess[] = [];
  readonly #serve = ["serve", "--data", this.path("relay")];
  #relay?: ChildProcess;

  /** With `nginx`, browsers and the command line alike reach the relay only through that. */
  async open(options: string[], nginx = false): Promise<void> {
    const [direct, web, proxy] = await Promise.all([freePort(), freePort(), freePort()]);
    this.#serve.push("--listen", `127.0.0.1:${direct}`, "--web-listen", `127.0.0.1:${web}`);
    this.#serve.push(...options);
    this.url = nginx ? `https://localhost:${proxy}` : `http://localhost:${web}`;
    if (nginx) {
      this.#serve.push("--web-advertise", this.url, "--web-only", "on");
      this.#env.SSL_CERT_FILE = this.path("nginx", "authority.pem");
      this.run("../../deploy/try-nginx", [this.path("nginx"), proxy, `127.0.0.1:${web}`]);
      await until(() => access(this.path("nginx", "nginx.pid")));
    }
    await this.startRelay();
    this.invite = (await this.operate("invite", "--uses", "9")).trim();
  }

  /** Runs one of the operator's commands, and gives what it prints. */
  operate(...args: string[]): Promise<string> {
    return this.#execute("sheaf-relay", [...args, "--data", this.path("relay")]);
  }

  path(...parts: string[]): string {
    return join(this.folder, ...parts);
  }

  run(path: string, args: string[]): Running {
    const child = spawn(path, args, { env: this.#env, stdio: ["pipe", "pipe", "inherit"] });
    this.#children.push(child);
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const line = async (wanted = /./): Promise<string> => {
      for (;;) {
        const next = await lines.next();
        assert.ok(!next.done, `${path} has ended`);
        if (wanted.test(next.value)) return next.value;
      }
    };
    return { child, line };
  }

  async startRelay(): Promise<void> {
    const { child, line } = this.run(program("sheaf-relay"), this.#serve);
    this.#relay = child;
    await line(/^serving the web/);
  }

  async killRelay(): Promise<void> {
    if (this.#relay) await kill(this.#relay);
  }

  /** A paused relay keeps its connections, and answers nothing. */
  pauseRelay(): void {
    this.#relay?.kill("SIGSTOP");
  }

  resumeRelay(): void {
    this.#relay?.kill("SIGCONT");
  }

  /** Deletes an account, and registers its name with another key in a further home. */
  async replace(name: string, home: string): Promise<void> {
    await this.operate("account", "delete", name, "--free-name", "--yes");
    await this.sheaf(home, "init", name, this.invite);
  }

  async startBot(): Promise<void> {
    await this.run(program("examples/echo"), [this.path("echo"), "echo", this.invite]).line();
  }

  /** Runs `sheaf` in a home, and gives the objects that it prints. */
  async sheaf(home: string, ...args: string[]): Promise<Record<string, unknown>[]> {
    const printed = await this.#execute("sheaf", ["--home", this.path(home), "--json", ...args]);
    const lines = printed.split("\n").filter(Boolean);
    return lines.map((it) => JSON.parse(it) as Record<string, unknown>);
  }

  /** Starts `sheaf device link` in a home. */
  link(home: string, ...link: string[]): Running {
    const args = ["--home", this.path(home), "--json", "device", "link", ...link];
    return this.run(program("sheaf"), args);
  }

  /** The texts in a home's history of a group, without the bot's. */
  async texts(home: string, group: string): Promise<unknown[]> {
    await this.sheaf(home, "sync");
    const messages = await this.sheaf(home, "history", group, "-n", "1000");
    return messages.filter((it) => it.sender !== "echo").map((it) => it.text);
  }

  async close(): Promise<void> {
    await Promise.all(this.#children.map(kill));
    rmSync(this.folder, { recursive: true, maxRetries: 10 });
  }

  async #execute(name: string, args: string[]): Promise<string> {
    return (await promisify(execFile)(program(name), args, { env: this.#env })).stdout;
  }
}

/** Tries until `attempt` no longer throws, for up to a minute. */
export async function until(attempt: () => Promise<unknown>): Promise<void> {
  const deadline = Date.now() + 60_000;
  for (;;) {
    try {
      await attempt();
      return;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(100);
  }
}

export async function freePort(): Promise<string> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  server.close();
  await once(server, "close");
  return String(port);
}

async function kill(child: ChildProcess): Promise<void> {
  if (child.kill("SIGKILL")) await once(child, "exit");
}
