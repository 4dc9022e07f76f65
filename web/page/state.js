// Reads and writes an origin's storage. IndexedDB needs clone.js; the types are package page's, in JSON.

/** @typedef {Record<string, string>} StoredItems */
/** @typedef {{name: string, keyPath: string, unique?: boolean, multiEntry?: boolean}} StoredIndex */
/** @typedef {{key: string, value: string}} StoredRecord */
/** @typedef {{name: string, keyPath: string, autoIncrement?: boolean, indexes?: StoredIndex[], records?: StoredRecord[]}} StoredStore */
/** @typedef {{name: string, version: number, stores?: StoredStore[]}} StoredDatabase */
/** @typedef {{origin: string, local?: StoredItems, session?: StoredItems, indexedDB?: StoredDatabase[], unportable?: boolean}} StoredOrigin */

var usherState = (() => {
  // Compressed values hold lone surrogates, which UTF-8 cannot. Each travels as a private-use character, and a real
  // one of those as its two halves.
  const shift = 0xf0000 - 0xd800;
  /** @param {string} text */
  const pack = (text) =>
    text.replace(/[\ud800-\udfff\u{f0000}-\u{f07ff}]/gu, (c) => String.fromCodePoint(...c.split('').map((half) => half.charCodeAt(0) + shift)));
  /** @param {string} text */
  const unpack = (text) => text.replace(/[\u{f0000}-\u{f07ff}]/gu, (c) => String.fromCharCode(Number(c.codePointAt(0)) - shift));

  // A stored key named "length" or "getItem" must not be mistaken for the member.
  /** @param {Storage} storage */
  const keysOf = (storage) => Array.from({ length: storage.length }, (_, i) => String(storage.key(i)));

  /** @param {Storage} storage */
  const readItems = (storage) => Object.fromEntries(keysOf(storage).map((key) => [pack(key), pack(storage.getItem(key) ?? '')]));

  /**
   * Changes only what differs, so that nobody watching sees the storage empty.
   * @param {Storage} storage
   * @param {StoredItems} items
   */
  function writeItems(storage, items = {}) {
    for (const key of keysOf(storage)) if (!Object.hasOwn(items, pack(key))) storage.removeItem(key);
    for (const [key, value] of Object.entries(items)) storage.setItem(unpack(key), unpack(value));
  }

  /**
   * @param {string} name
   * @param {number | undefined} version
   * @param {(upgrade: IDBTransaction) => void} onUpgrade
   * @returns {Promise<IDBDatabase>}
   */
  function open(name, version, onUpgrade) {
    return new Promise((resolve, reject) => {
      const request = indexedDB.open(name, version);
      request.onupgradeneeded = () => onUpgrade(/** @type {IDBTransaction} */ (request.transaction));
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
  }

  /** @type {(transaction: IDBTransaction) => Promise<unknown>} */
  const ended = (transaction) =>
    new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });

  /**
   * Reads every store in one transaction, so that they agree with each other.
   * @param {IDBDatabase} db
   * @param {{room: number, unportable: boolean}} tally
   * @returns {Promise<StoredDatabase | undefined>} Nothing if it does not fit in the room that is left.
   */
  async function readDatabase(db, tally) {
    const names = [...db.objectStoreNames];
    /** @type {StoredDatabase} */
    const copy = { name: pack(db.name), version: db.version };
    if (!names.length) return copy;
    const transaction = db.transaction(names);
    /** @type {(() => Promise<void>)[]} */
    const later = [];
    let room = tally.room;
    copy.stores = names.map((name) => {
      const store = transaction.objectStore(name);
      /** @type {StoredRecord[]} */
      const records = [];
      const request = store.openCursor();
      request.onsuccess = () => {
        const cursor = request.result;
        if (!cursor || room < 0) return;
        try {
          const [key, value] = [cursor.primaryKey, cursor.value].map(usherClone.encode);
          room -= key.size + value.size;
          later.push(async () => {
            await Promise.all([key.finish(), value.finish()]);
            records.push({ key: JSON.stringify(key.tree), value: JSON.stringify(value.tree) });
          });
        } catch {
          tally.unportable = true;
        }
        cursor.continue();
      };
      const indexes = [...store.indexNames].map((indexName) => {
        const { keyPath, unique, multiEntry } = store.index(indexName);
        return { name: pack(indexName), keyPath: JSON.stringify(keyPath), unique, multiEntry };
      });
      return { name: pack(name), keyPath: JSON.stringify(store.keyPath), autoIncrement: store.autoIncrement, indexes, records };
    });
    await ended(transaction);
    if (room < 0) return undefined;
    tally.room = room;
    for (const finish of later) await finish().catch(() => (tally.unportable = true));
    return copy;
  }

  /**
   * @param {number} room How many bytes of IndexedDB to read at most; with none, it is not opened.
   * @returns {Promise<StoredOrigin>}
   */
  async function read(room) {
    const [local, session] = [readItems(localStorage), readItems(sessionStorage)];
    const tally = { room, unportable: false };
    const databases = [];
    for (const { name = '' } of room ? await indexedDB.databases() : []) {
      // An upgrade means that it has been deleted since it was listed, and must stay so.
      const db = await open(name, undefined, (upgrade) => upgrade.abort()).catch((error) => {
        if (error.name !== 'AbortError') throw error;
      });
      if (!db) continue;
      db.onversionchange = () => db.close();
      const copy = await readDatabase(db, tally).finally(() => db.close());
      if (copy) databases.push(copy);
      else tally.unportable = true;
    }
    return { origin: location.origin, local, session, indexedDB: databases, unportable: tally.unportable };
  }

  /** @param {StoredDatabase} copy */
  async function writeDatabase({ name, version, stores = [] }) {
    // Decoding waits, which would end a transaction, so it comes first.
    const decoded = await Promise.all(
      stores.map(({ records = [] }) => Promise.all(records.map((r) => Promise.all([r.value, r.key].map((text) => usherClone.decode(JSON.parse(text))))))),
    );
    const db = await open(unpack(name), version, ({ db }) => {
      for (const old of [...db.objectStoreNames]) db.deleteObjectStore(old);
      for (const { name, keyPath, autoIncrement, indexes = [] } of stores) {
        const store = db.createObjectStore(unpack(name), { keyPath: JSON.parse(keyPath), autoIncrement });
        for (const index of indexes) store.createIndex(unpack(index.name), JSON.parse(index.keyPath), index);
      }
    });
    try {
      if (!stores.length) return;
      const transaction = db.transaction(stores.map((store) => unpack(store.name)), 'readwrite');
      stores.forEach(({ name }, i) => {
        const store = transaction.objectStore(unpack(name));
        store.clear();
        for (const [value, key] of decoded[i]) store.put(value, store.keyPath === null ? key : undefined);
      });
      await ended(transaction);
    } finally {
      db.close();
    }
  }

  /** @param {string} json A StoredOrigin. As an argument's member, a key named __proto__ would be lost. */
  async function write(json) {
    /** @type {StoredOrigin} */
    const stored = JSON.parse(json);
    if (location.origin !== stored.origin) throw new Error('this page is not at the origin');
    writeItems(localStorage, stored.local);
    await Promise.all((stored.indexedDB ?? []).map(writeDatabase));
  }

  /**
   * Gives a tab its sessionStorage for one origin. usher removes the script that calls this once it has run there,
   * but a page can reload sooner than that, so a document that follows one of the same origin is left alone.
   * @param {string} json A StoredOrigin.
   * @param {boolean} replace Otherwise a tab keeps what it has, as a popup does of its opener's.
   */
  function seed(json, replace) {
    if (window !== top) return;
    /** @type {StoredOrigin} */
    const stored = JSON.parse(json);
    if (location.origin !== stored.origin) return;
    const follows = !document.documentElement && navigation.activation?.from;
    // An older seed may not have been withdrawn yet, and then has just run in this world.
    const supersedes = !document.documentElement && Reflect.has(document, "usherSeeded");
    if (follows || !(replace || supersedes || !sessionStorage.length)) return;
    writeItems(sessionStorage, stored.session);
    Reflect.set(document, "usherSeeded", true);
  }

  return { read, write, seed };
})();
