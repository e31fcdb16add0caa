// The exports of sdk/web/src/lib.rs, which has their documentation. `make module` builds the rest of
// this folder. These types are written out so that the client compiles without that toolchain.

export default function load(): Promise<unknown>;

export class Failure {
  readonly message: string;
  readonly refusal: Uint8Array;
  free(): void;
}

export class Home {
  static open(name: string, passphrase: string | undefined): Promise<Home>;
  call(method: string, order: string | undefined): Call;
  close(): Promise<void>;
}

export class Call {
  send(request: Uint8Array): Promise<void>;
  end(): void;
  next(): Promise<Uint8Array | undefined>;
  cancel(): void;
  free(): void;
}
