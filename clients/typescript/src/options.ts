/** What every call takes. */
export interface CallOptions {
  /** Stops waiting, and throws the signal's reason. The call may still take effect. */
  signal?: AbortSignal | undefined;
}

/** What `connect` and `open` take. The signal applies only until they return. */
export interface ConnectOptions extends CallOptions {
  /** How long a call keeps trying once the daemon has gone away; 30,000 by default. */
  retryMs?: number | undefined;
}

/** What `open` takes. */
export interface OpenOptions extends ConnectOptions {
  /** With `invite`, registers the home under this name, unless it has that account already. */
  name?: string | undefined;
  /** A sheaf:// URL. */
  invite?: string | undefined;
  /** Unlocks the home, or locks a new one. By default, SHEAF_PASSPHRASE does. */
  passphrase?: string | undefined;
  /** The folder in which a daemon that is started here keeps further homes; see `Client.home`. */
  homes?: string | undefined;
  /** The program to start; by default, the `sheafd` on the PATH. */
  sheafd?: string | undefined;
}
