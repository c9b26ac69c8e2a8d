// The built-in classes that saved state may hold, and how each is taken apart and put together again.
import { fromBase64, toBase64 } from "#crypto";

export interface BuiltIn<Value = never, Contents = never> {
  /** The value's contents. They may hold any values that can be saved. */
  contentsOf(value: Value): unknown;
  make(contents: Contents): unknown;
  /** True if `contentsOf` covers the value's own properties. Otherwise a value that was given one is refused. */
  coversProperties?: boolean;
}

/** An error's `message`, `stack` and `cause` are own properties that are not enumerable, and a `code` is one that is. */
interface ErrorContents {
  hidden: Record<string, unknown>;
  fields: Record<string, unknown>;
}

/** The typed arrays whose items are not plain bytes. */
export const NUMBER_ARRAYS = new Map(
  [
    Int8Array,
    Uint8ClampedArray,
    Int16Array,
    Uint16Array,
    Int32Array,
    Uint32Array,
    Float32Array,
    Float64Array,
    BigInt64Array,
    BigUint64Array,
  ].map((type): [string, { new (buffer: ArrayBuffer): ArrayBufferView; BYTES_PER_ELEMENT: number }] => [
    type.name,
    type,
  ]),
);

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/** A buffer of exactly these bytes. The one behind a decoded `Buffer` may be a pool that holds other data too. */
function bufferOf(base64: string): ArrayBuffer {
  return new Uint8Array(fromBase64(base64)).buffer;
}

function view(make: (buffer: ArrayBuffer) => unknown): BuiltIn<ArrayBufferView, string> {
  return {
    contentsOf: (value) => toBase64(bytesOf(value)),
    make: (base64) => make(bufferOf(base64)),
    coversProperties: true,
  };
}

function error(make: () => Error): BuiltIn<Error, ErrorContents> {
  return {
    contentsOf: (value): ErrorContents => {
      const fields = Object.fromEntries(Object.entries(value));
      const hidden = Object.getOwnPropertyNames(value)
        .map((name): [string, unknown] => [name, Reflect.get(value, name)])
        // Node gives its own errors a hidden `toString`, which is no data.
        .filter(([name, inner]) => !Object.hasOwn(fields, name) && typeof inner !== "function");
      return { hidden: Object.fromEntries(hidden), fields };
    },
    make: ({ hidden, fields }) => {
      const made = make();
      delete made.stack;
      for (const [name, value] of [...Object.entries(hidden), ...Object.entries(fields)]) {
        const enumerable = Object.hasOwn(fields, name);
        Object.defineProperty(made, name, { value, enumerable, writable: true, configurable: true });
      }
      return made;
    },
    coversProperties: true,
  };
}

/** Outside Node, a `Buffer` loads as the `Uint8Array` that it extends. */
const NodeBuffer = (globalThis as { Buffer?: { from(buffer: ArrayBuffer): Uint8Array } }).Buffer;

export const BUILT_INS: ReadonlyMap<string, BuiltIn> = new Map(
  Object.entries<BuiltIn>({
    Date: {
      contentsOf: (date: Date) => date.toJSON(),
      make: (time: string | null) => new Date(time ?? Number.NaN),
    },
    Map: {
      contentsOf: (map: Map<unknown, unknown>) => [...map],
      make: (pairs: [unknown, unknown][]) => new Map(pairs),
    },
    Set: { contentsOf: (set: Set<unknown>) => [...set], make: (items: unknown[]) => new Set(items) },
    RegExp: {
      contentsOf: ({ source, flags, lastIndex }: RegExp) => ({ source, flags, lastIndex }),
      make: ({ source, flags, lastIndex }: RegExp) => Object.assign(new RegExp(source, flags), { lastIndex }),
    },
    URL: { contentsOf: (url: URL) => url.href, make: (href: string) => new URL(href) },
    ArrayBuffer: { contentsOf: (buffer: ArrayBuffer) => toBase64(new Uint8Array(buffer)), make: bufferOf },
    DataView: view((buffer) => new DataView(buffer)),
    Uint8Array: view((buffer) => new Uint8Array(buffer)),
    Buffer: view((buffer) => NodeBuffer?.from(buffer) ?? new Uint8Array(buffer)),
    ...Object.fromEntries([...NUMBER_ARRAYS].map(([name, Type]) => [name, view((buffer) => new Type(buffer))])),
    AggregateError: error(() => new AggregateError([])),
    ...Object.fromEntries(
      [Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError].map((Type) => [
        Type.name,
        error(() => new Type()),
      ]),
    ),
  }),
);

/**
 * The name of a value's class, or undefined if it has no prototype. Classes are told apart by name, because a value from
 * another realm, such as a test runner's sandbox, has other constructors.
 */
export function classOf(value: object): string | undefined {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null) return undefined;
  return (Object.hasOwn(prototype, "constructor") && prototype.constructor?.name) || "an unnamed class";
}

/** How to save `value`, if it is of a built-in class. A subclass, or a program's own class of the same name, is not. */
export function builtInOf(value: object): BuiltIn | undefined {
  const isNative = Object.prototype.toString.call(value) !== "[object Object]";
  return isNative ? BUILT_INS.get(classOf(value) ?? "") : undefined;
}
