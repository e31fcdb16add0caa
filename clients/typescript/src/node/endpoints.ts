import type { Socket } from "node:net";
import { resolve } from "node:path";

import { Reason } from "../api.js";
import type { Connection, Endpoint } from "../endpoint.js";
import { RefusedError, UnavailableError } from "../errors.js";
import { Child } from "./child.js";
import { checkToken, GrpcConnection } from "./connection.js";
import { dialIn, dialTcp } from "./dial.js";
import { paths } from "./paths.js";
import { expandHome } from "./system.js";

const SOCKET = "sheafd.sock";

/** The daemon of a home folder. */
export class HomeEndpoint implements Endpoint {
  readonly paths = paths;
  readonly choosesHomes = true;
  onExit?: () => void;
  readonly #home: string;
  readonly #options: string[];
  readonly #program: string;
  #child?: Child;
  /** Whether somebody else runs the daemon. Starting one would then take the home away from them. */
  #attached = false;

  constructor(
    home: string,
    program: string,
    public passphrase?: string,
    homes?: string,
  ) {
    if (!home || homes === "") throw new RefusedError(Reason.INVALID, "the home's path is empty");
    // Node's own error for this would quote the passphrase.
    if (passphrase?.includes("\0")) {
      throw new RefusedError(Reason.PASSPHRASE, "the passphrase has a NUL character");
    }
    this.#home = resolve(expandHome(home));
    this.#options = ["--home", this.#home];
    if (homes !== undefined) this.#options.push("--homes", resolve(expandHome(homes)));
    this.#program = program.includes("/") ? resolve(expandHome(program)) : program;
  }

  async connect(signal: AbortSignal): Promise<Connection> {
    let connection = await this.#attach(signal);
    if (!connection && !this.#attached && !this.#child?.running) {
      connection = await this.#start(signal);
    }
    if (!connection) throw new UnavailableError(`no daemon serves ${this.#home}`);
    this.#attached = !this.#child;
    return connection;
  }

  async close(): Promise<void> {
    await this.#child?.stop();
  }

  async #attach(signal: AbortSignal): Promise<Connection | undefined> {
    const socket = await dialIn(this.#home, SOCKET, signal);
    return socket && greet(socket, signal);
  }

  async #start(signal: AbortSignal): Promise<Connection | undefined> {
    signal.throwIfAborted();
    const child = new Child(this.#program, this.#options, this.passphrase);
    try {
      await child.listening(signal);
    } catch (error) {
      // Another app may have started one at the same moment.
      const theirs = signal.aborted ? undefined : await this.#attach(signal);
      if (theirs) return theirs;
      throw error;
    }
    this.#child = child;
    void child.ended.then(() => this.onExit?.());
    return this.#attach(signal);
  }
}

/** A daemon that listens on TCP. */
export function tcpEndpoint(address: string, token: string): Endpoint {
  const bearer = checkToken(token);
  return {
    paths,
    choosesHomes: true,
    async connect(signal) {
      const connection = await greet(await dialTcp(address, signal), signal, bearer);
      if (!connection) throw new UnavailableError(`no daemon answers at ${address}`);
      return connection;
    },
  };
}

/** Gives a connection if a daemon answers, unless that daemon ends with a `sheaf` command. */
async function greet(
  socket: Socket,
  signal: AbortSignal,
  token?: string,
): Promise<Connection | undefined> {
  if (socket.destroyed) return undefined;
  const connection = new GrpcConnection(socket, token);
  let refused: RefusedError | undefined;
  try {
    if (!(await connection.stub(signal).getStatus({})).temporary) return connection;
  } catch (error) {
    refused = connection.refusal(error);
  }
  connection.close();
  if (refused && refused.reason !== Reason.STOPPING) throw refused;
  return undefined;
}
