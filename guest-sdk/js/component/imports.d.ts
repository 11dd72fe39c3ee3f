// What the component imports, as componentize-qjs presents it.

/** build.js puts this on the bundle's first line. */
declare const MRHOST_SOURCE_MAP: import("./stack.js").SourceMap;

declare module "mrhost:project" {
  /** The job's module has been evaluated already. */
  export const atBuild: boolean;
  export function load(): { steps: unknown };
}

declare module "mrhost:job/typed-context@1.0.0" {
  type WireBatch = import("../mrhost/wire.js").WireBatch;
  export function write(batch: WireBatch): void;
  export function writeNamed(output: string, batch: WireBatch): void;
  export function moreItems(): WireBatch | null;
}

declare module "mrhost:job/split-input@1.0.0" {
  export function read(max: number): Uint8Array;
  export function seek(offset: bigint): void;
}

declare module "mrhost:job/context@1.0.0" {
  export function increment(group: string, counter: string, amount: bigint): void;
  export function status(message: string): void;
  export function inputPath(): string | null;
  export function inputName(): string | null;
  export function trace(index: number): void;
  export function jobName(): string | null;
  export function shareRandomness(isShared: boolean): void;
  export function round(): number;
  export function taskIndex(): number;
  export function taskCount(): number;
}

declare module "wasi:cli/stderr@0.2.12" {
  export function getStderr(): Disposable & { blockingWriteAndFlush(bytes: Uint8Array): void };
}

declare module "wasi:random/random@0.2.12" {
  export function getRandomBytes(length: bigint): Uint8Array;
}

declare module "wasi:filesystem/preopens@0.2.12" {
  interface Descriptor extends Disposable {
    openAt(pathFlags: object, path: string, openFlags: object, flags: object): Descriptor;
    read(length: bigint, offset: bigint): [Uint8Array, boolean];
  }
  export function getDirectories(): [Descriptor, string][];
}
