// What the state tests keep in an origin, and a description of it that does not use usher's encoding.

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function fillStorage() {
  for (const key of ["plain", "", "__proto__", "caf\u00e9 \u{1f511}", "\ud800"]) {
    localStorage.setItem(key, `${key}\0 \udc00\ud800 \u{f0001} "</script>\u2028`);
  }
  sessionStorage.setItem("tab", "\ud83d alone");

  const loop = { name: "loop", list: [] };
  loop.list.push(loop, new Map([[loop, new Set([loop])]]));
  const buffer = new Uint8Array([0, 1, 2, 250, 251, 252, 253, 254]).buffer;
  const pair = await crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, true, ["sign", "verify"]);
  const values = [
    ...[null, undefined, true, "", "\udfff", 0, -0, NaN, -Infinity, 1e308, 2n ** 70n],
    ...[new Date(86400000), new Date(NaN), /a\/b/giu, Object("boxed"), Object(7), new RangeError("far", { cause: loop })],
    ...[new DOMException("no", "DataError"), [], [[1], [2, [3]]], Object.assign(new Array(3), { 1: "one", extra: true })],
    ...[loop, { t: "date", v: 1, b: "x", then: "later" }, JSON.parse('{"__proto__": {"own": 1}}')],
    ...[buffer, [new Uint16Array(buffer, 2, 2), new DataView(buffer, 1, 3), buffer], new Float64Array([0.1]), new BigInt64Array([-1n])],
    ...[new Blob(["blob \u00e9"], { type: "text/x-note" }), new File([buffer], "a.bin", { lastModified: 5 })],
    ...[pair, await crypto.subtle.generateKey({ name: "HMAC", hash: "SHA-256" }, true, ["sign"])],
  ];

  const opening = indexedDB.open("app", 7);
  opening.onupgradeneeded = () => {
    const db = opening.result;
    const loose = db.createObjectStore("loose");
    values.forEach((value, i) => loose.put(value, i));
    for (const key of ["text", new Date(5), [1, ["a"]], buffer]) loose.put("by key", key);
    const people = db.createObjectStore("people", { keyPath: "id", autoIncrement: true });
    people.createIndex("mail", "contact.mail", { unique: true });
    people.createIndex("tags", "tags", { multiEntry: true });
    people.add({ contact: { mail: "a@example.com" }, tags: ["x", "y"] });
    db.createObjectStore("pairs", { keyPath: ["a", "b"] }).add({ a: 1, b: "two" });
    db.createObjectStore("empty");
  };
  (await settled(opening)).close();
  (await settled(indexedDB.open("no stores", 2))).close();
}

async function describeValue(x, seen = []) {
  if (x === null || typeof x !== "object") return `${typeof x} ${Object.is(x, -0) ? "-0" : JSON.stringify(String(x))}`;
  if (seen.includes(x)) return `again ${seen.indexOf(x)}`;
  seen.push(x);
  let parts = Object.entries(x);
  if (x instanceof Map || x instanceof Set) parts = [...x];
  else if (x instanceof ArrayBuffer) parts = [...new Uint8Array(x)];
  else if (ArrayBuffer.isView(x)) parts = [x.buffer, x.byteOffset, x.byteLength];
  else if (x instanceof Blob) parts = [x.type, x.name, x.lastModified, await x.arrayBuffer()];
  else if (x instanceof CryptoKey) parts = [x.type, x.algorithm, await crypto.subtle.exportKey("jwk", x)];
  else if (x instanceof Error) parts = [x.name, x.message, x.cause];
  else if (Array.isArray(x)) parts = [x.length, ...parts.flat()];
  else if (Object.getPrototypeOf(x) !== Object.prototype) parts = [String(x)];
  else parts = parts.flat();
  const described = [];
  for (const part of parts) described.push(await describeValue(part, seen));
  return `${Object.prototype.toString.call(x)}(${described})`;
}

async function describeStorage() {
  const lines = [];
  for (const storage of [localStorage, sessionStorage]) {
    const keys = Array.from({ length: storage.length }, (_, i) => storage.key(i));
    lines.push(...keys.sort().map((key) => JSON.stringify([key, storage.getItem(key)])));
  }
  for (const { name } of (await indexedDB.databases()).sort((a, b) => a.name.localeCompare(b.name))) {
    const db = await settled(indexedDB.open(name));
    lines.push(`${name} ${db.version}`);
    for (const storeName of db.objectStoreNames) {
      const store = db.transaction(storeName).objectStore(storeName);
      const indexes = [...store.indexNames].map((n) => store.index(n)).map((i) => [i.name, i.keyPath, i.unique, i.multiEntry]);
      lines.push(JSON.stringify([storeName, store.keyPath, store.autoIncrement, indexes]));
      for (const x of (await Promise.all([store.getAllKeys(), store.getAll()].map(settled))).flat()) lines.push(await describeValue(x));
    }
    db.close();
  }
  return lines;
}

Object.assign(globalThis, { fillStorage, describeStorage });
