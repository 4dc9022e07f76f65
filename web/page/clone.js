// Turns the values that IndexedDB holds into JSON and back.
//
// Strings, booleans, null and finite numbers stay as they are. Anything else is an object whose `t` names its kind,
// whose `v` holds what it contains, and whose `b` holds its bytes in base64. Package page relies on those names.

/** @typedef {{t: string, v?: any, b?: string}} Cloned */

var usherClone = (() => {
  const globals = /** @type {Record<string, any>} */ (/** @type {unknown} */ (globalThis));

  /** @param {ArrayBuffer} buffer */
  function toBase64(buffer) {
    const bytes = new Uint8Array(buffer);
    let text = '';
    for (let at = 0; at < bytes.length; at += 8192) text += String.fromCharCode(...bytes.subarray(at, at + 8192));
    return btoa(text);
  }

  /** @param {string} [text] */
  const fromBase64 = (text = '') => Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer;

  /** @param {string} type A CryptoKey's. */
  const keyFormat = (type) => (type === 'secret' ? 'raw' : type === 'private' ? 'pkcs8' : 'spki');

  /**
   * Encodes without waiting, so that a transaction stays open. It throws for a value that cannot leave the browser.
   * @param {unknown} top
   * @returns {{tree: unknown, size: number, finish: () => Promise<unknown>}} The tree is whole once finish resolves.
   */
  function encode(top) {
    /** @type {Map<object, number>} */
    const seen = new Map();
    /** @type {(() => Promise<void>)[]} */
    const later = [];
    let size = 0;

    /** @type {(node: Cloned, length: number, read: () => Promise<ArrayBuffer>) => Cloned} */
    const withBytes = (node, length, read) => {
      size += (length * 4) / 3;
      later.push(async () => void (node.b = toBase64(await read())));
      return node;
    };

    /** @type {(x: any) => unknown} */
    const walk = (x) => {
      size += typeof x === 'string' ? x.length + 4 : 16;
      if (x === null || typeof x === 'string' || typeof x === 'boolean') return x;
      if (typeof x === 'number') return Object.is(x, -0) ? { t: 'number', v: '-0' } : Number.isFinite(x) ? x : { t: 'number', v: `${x}` };
      if (typeof x === 'bigint') return { t: 'bigint', v: `${x}` };
      if (x === undefined) return { t: 'undefined' };
      if (seen.has(x)) return { t: 'same', v: seen.get(x) };
      seen.set(x, seen.size);
      const members = () => Object.entries(x).flat().map(walk);
      if (Array.isArray(x)) {
        const keys = Object.keys(x);
        const dense = keys.length === x.length && keys.every((key, i) => key === `${i}`);
        return dense ? { t: 'array', v: x.map(walk) } : { t: 'sparse', v: [x.length, ...members()] };
      }
      if (Object.getPrototypeOf(x) === Object.prototype) return { t: 'object', v: members() };
      if (x instanceof Map) return { t: 'map', v: [...x].flat().map(walk) };
      if (x instanceof Set) return { t: 'set', v: [...x].map(walk) };
      if (x instanceof Date) return { t: 'date', v: walk(x.getTime()) };
      if (x instanceof RegExp) return { t: 'regexp', v: [x.source, x.flags].map(walk) };
      if (x instanceof DOMException) return { t: 'exception', v: [x.message, x.name].map(walk) };
      if (x instanceof Error) return { t: 'error', v: [x.name, x.message, x.stack, ...('cause' in x ? [x.cause] : [])].map(walk) };
      if ([String, Number, Boolean, BigInt].some((kind) => x instanceof kind)) return { t: 'boxed', v: walk(x.valueOf()) };
      if (x instanceof ArrayBuffer) return withBytes({ t: 'buffer' }, x.byteLength, async () => x);
      if (ArrayBuffer.isView(x)) {
        return { t: 'view', v: [x.constructor.name, walk(x.buffer), x.byteOffset, 'length' in x ? x.length : x.byteLength] };
      }
      if (x instanceof File) return withBytes({ t: 'file', v: [x.type, x.name, x.lastModified] }, x.size, () => x.arrayBuffer());
      if (x instanceof Blob) return withBytes({ t: 'blob', v: x.type }, x.size, () => x.arrayBuffer());
      if (isSecureContext && x instanceof CryptoKey && x.extractable) {
        const node = { t: 'key', v: [x.type, walk(x.algorithm), ...x.usages] };
        return withBytes(node, 1024, () => crypto.subtle.exportKey(keyFormat(x.type), x));
      }
      throw new TypeError('this value cannot be copied');
    };

    const tree = walk(top);
    return { tree, size, finish: () => Promise.all(later.map((read) => read())) };
  }

  /**
   * @param {unknown} top A tree from encode.
   * @returns {Promise<any>}
   */
  function decode(top) {
    /** @type {unknown[]} Numbered as in encode: each object before what it contains. */
    const seen = [];

    /** @type {(nodes: any[]) => Promise<any[]>} */
    const each = async (nodes) => {
      const values = [];
      for (const node of nodes) values.push(node !== null && typeof node === 'object' ? await walk(node) : node);
      return values;
    };

    /** @type {(nodes: any[], put: (key: any, value: unknown) => void) => Promise<void>} */
    const eachPair = async (nodes, put) => {
      const flat = await each(nodes);
      for (let i = 0; i < flat.length; i += 2) put(flat[i], flat[i + 1]);
    };

    /** Defines rather than assigns, since a member may be called __proto__. @type {(x: object, nodes: any[]) => Promise<void>} */
    const fill = (x, nodes) =>
      eachPair(nodes, (key, value) => Object.defineProperty(x, key, { value, writable: true, enumerable: true, configurable: true }));

    /** @type {(node: Cloned) => Promise<any>} */
    const walk = async ({ t, v, b }) => {
      if (t === 'number') return Number(v);
      if (t === 'bigint') return BigInt(v);
      if (t === 'undefined') return undefined;
      if (t === 'same') return seen[v];
      const at = seen.push(undefined) - 1;
      /** @type {<T>(x: T) => T} */
      const keep = (x) => (seen[at] = x);
      switch (t) {
        case 'object':
          await fill(keep({}), v);
          break;
        case 'array':
          Object.assign(keep([]), await each(v));
          break;
        case 'sparse':
          await fill(keep(new Array(v[0])), v.slice(1));
          break;
        case 'map':
          await eachPair(v, Map.prototype.set.bind(keep(new Map())));
          break;
        case 'set': {
          const set = keep(new Set());
          for (const value of await each(v)) set.add(value);
          break;
        }
        case 'error': {
          const kind = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError].find((e) => e.name === v[0]) ?? Error;
          const error = keep(new kind(v[1]));
          const [stack, ...cause] = await each(v.slice(2));
          Object.assign(error, { stack }, cause.length ? { cause: cause[0] } : {});
          break;
        }
        default:
          keep(await leaf(t, await each([v].flat()), b));
      }
      return seen[at];
    };

    return each([top]).then(([value]) => value);
  }

  /**
   * Makes a value that cannot contain itself.
   * @param {string} kind
   * @param {any[]} v
   * @param {string} [bytes]
   */
  function leaf(kind, v, bytes) {
    switch (kind) {
      case 'date':
        return new Date(v[0]);
      case 'regexp':
        return new RegExp(v[0], v[1]);
      case 'exception':
        return new DOMException(v[0], v[1]);
      case 'boxed':
        return Object(v[0]);
      case 'buffer':
        return fromBase64(bytes);
      case 'view':
        return new globals[v[0]](v[1], v[2], v[3]);
      case 'file':
        return new File([fromBase64(bytes)], v[1], { type: v[0], lastModified: v[2] });
      case 'blob':
        return new Blob([fromBase64(bytes)], { type: v[0] });
      case 'key':
        return crypto.subtle.importKey(keyFormat(v[0]), fromBase64(bytes), v[1], true, v.slice(2));
    }
    throw new TypeError(`unknown kind of value: ${kind}`);
  }

  return { encode, decode };
})();
