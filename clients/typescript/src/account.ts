import { type Device, type Profile, Reason } from "./api.js";
import { Calls, imageField, present, type State } from "./calls.js";
import { RefusedError } from "./errors.js";
import type { Outcome } from "./groups.js";
import type { CallOptions } from "./options.js";
import { Scope } from "./scope.js";

/** What a call takes that needs the account's key. */
export interface PhraseOptions extends CallOptions {
  /** Needed unless this device holds the account's key. */
  recoveryPhrase?: string | undefined;
}

/** What both sides of a link take. */
export interface LinkOptions extends CallOptions {
  /**
   * Shows the code, and says whether the user sees the same on the other device. `signal` aborts
   * when the answer is no longer needed.
   */
  confirm: (code: string, signal: AbortSignal) => boolean | Promise<boolean>;
}

/** What the device that has the account takes. */
export interface OfferLinkOptions extends LinkOptions, PhraseOptions {
  /** Shows the link, which the new device must be given within 10 minutes. */
  onLink: (link: string) => void | Promise<void>;
}

/** What to change about the account's profile. What is absent stays as it is. */
export interface ProfileUpdate {
  /** Empty removes it. */
  displayName?: string | undefined;
  /** A PNG, JPEG, WebP or GIF of under 256 KiB, or `null` for none. */
  avatar?: Uint8Array | null | undefined;
}

type Step<T> =
  | { case: "link" | "code"; value: string }
  | { case: "linked"; value: T }
  | { case: undefined; value?: undefined };

/** This account and its devices. */
export class Account extends Calls {
  /**
   * Registers the home, which is safe to repeat. With `recoveryPhrase`, the home becomes a further
   * device of that account.
   */
  async register(name: string, invite: string, options: PhraseOptions = {}): Promise<Profile> {
    const { recoveryPhrase } = options;
    const request = { name, invite, recoveryPhrase, passphrase: this.#passphrase };
    return present((await this.api.init(request, options)).profile);
  }

  /** Sets the display name or the avatar, which the members of accepted conversations get. */
  async updateProfile(update: ProfileUpdate, options: CallOptions = {}): Promise<Profile> {
    const request = { displayName: update.displayName, avatar: imageField(update.avatar) };
    return present((await this.api.updateProfile(request, options)).profile);
  }

  /** Gives an app's private state, which all this account's devices share. */
  async state(options: CallOptions = {}): Promise<State> {
    return (await this.api.getAccountState({}, options)).state;
  }

  /** Sets keys of that state, and removes those whose value is empty. */
  async setState(state: State, options: CallOptions = {}): Promise<void> {
    await this.api.setAccountState({ state }, options);
  }

  /** Links a further device, and gives its id once it has the history. */
  offerLink(options: OfferLinkOptions): Promise<string> {
    const { recoveryPhrase } = options;
    return this.#link<string>(options, (scoped) => this.api.offerLink({ recoveryPhrase }, scoped));
  }

  /** Makes this home, which has no account yet, a device of the account that offered the link. */
  joinLink(link: string, options: LinkOptions): Promise<Profile> {
    const passphrase = this.#passphrase;
    return this.#link<Profile>(options, (scoped) =>
      this.api.joinLink({ link, passphrase }, scoped),
    );
  }

  /** Lists the devices that are not revoked. */
  async devices(options: CallOptions = {}): Promise<Device[]> {
    return (await this.api.listDevices({}, options)).devices;
  }

  /** Names this device, or another `device` of the account. Only those learn the name. */
  async nameDevice(
    name: string,
    options: CallOptions & { device?: string | undefined } = {},
  ): Promise<void> {
    await this.api.nameDevice({ device: options.device, name }, options);
  }

  /** Shuts a device out of the relay and out of every group, for good. This one needs no phrase. */
  revokeDevice(device: string, options: PhraseOptions = {}): Promise<Outcome> {
    const { recoveryPhrase } = options;
    return this.api.revokeDevice({ device, recoveryPhrase }, options);
  }

  /** Deletes this account for good, with all its devices. `name` must be its own. */
  async delete(name: string, options: PhraseOptions = {}): Promise<void> {
    const { recoveryPhrase } = options;
    await this.api.deleteAccount({ name, recoveryPhrase }, options);
  }

  /** Sets or clears the token by which the operator's push service wakes this device. */
  async setPushToken(token: string | undefined, options: CallOptions = {}): Promise<void> {
    await this.api.setPushToken({ token }, options);
  }

  /** Gives the 24 words that are the account, if this device holds its key. */
  async recoveryPhrase(options: CallOptions = {}): Promise<string | undefined> {
    const answer = await this.api.getRecoveryPhrase({}, options);
    return answer.recoveryPhrase;
  }

  /** Gives the account a new key, and returns its phrase. Other devices are revoked unless kept. */
  async replaceKey(keep: string[] = [], options: PhraseOptions = {}): Promise<string> {
    const { recoveryPhrase } = options;
    return (await this.api.replaceAccountKey({ keep, recoveryPhrase }, options)).recoveryPhrase;
  }

  /** Erases the account's key from this device. */
  async forgetRecoveryPhrase(options: CallOptions = {}): Promise<void> {
    await this.api.forgetRecoveryPhrase({}, options);
  }

  /** Locks the home with another passphrase or, given `null`, with none. */
  async setPassphrase(passphrase: string | null, options: CallOptions = {}): Promise<void> {
    // From untyped code, a variable that is not set must not unlock the home.
    if (passphrase !== null && typeof passphrase !== "string") {
      throw new RefusedError(Reason.INVALID, "the passphrase must be a string, or null for none");
    }
    const request = passphrase === null ? { remove: true } : { passphrase };
    await this.api.setPassphrase(request, options);
    this.channel.notePassphrase(passphrase ?? "");
  }

  get #passphrase(): string | undefined {
    const { passphrase } = this.channel;
    return passphrase === "" ? undefined : passphrase;
  }

  async #link<T>(
    { confirm, onLink, signal }: LinkOptions & Partial<OfferLinkOptions>,
    steps: (options: CallOptions) => AsyncIterable<{ step: Step<T> }>,
  ): Promise<T> {
    const scope = new Scope(signal);
    const ask = async (step: { case: "link" | "code"; value: string }): Promise<void> => {
      if (step.case === "link") return onLink?.(step.value);
      const answer = { code: step.value, matches: await confirm(step.value, scope.signal) };
      await this.api.confirmLink(answer, scope);
    };
    try {
      let linked: T | undefined;
      for await (const { step } of steps(scope)) {
        if (step.case === "linked") {
          linked = step.value;
        } else if (step.case !== undefined) {
          // Reading goes on meanwhile, since the link may end while the user thinks.
          ask(step).catch((error: unknown) => {
            scope.abort(error);
          });
        }
      }
      return present(linked);
    } finally {
      scope.abort();
    }
  }
}
