// The record of tasks, kept through restarts: a task is claimed before it runs, and its result is held until the bus has it.
// No task's text is stored.

/**
 * @typedef {object} Entry
 * @property {string} key
 * @property {number} at
 * @property {string} bus where the result goes
 * @property {'running' | 'unsent' | 'sent'} stage
 * @property {Record<string, unknown>} result only the addressing until the task ends, and emptied once sent
 * @property {string} summary
 * @property {string} status
 * @property {string} [reason]
 * @property {number} [ms]
 */

/** Longer than a bus holds a task. */
const KEEP_MS = 8 * 24 * 3600_000;

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
const outcome = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

const opening = indexedDB.open('ledger');
opening.onupgradeneeded = () => {
  const tasks = opening.result.createObjectStore('tasks', { keyPath: 'key' });
  tasks.createIndex('at', 'at');
  tasks.createIndex('stage', 'stage');
};
const database = outcome(opening);

/** @param {(tasks: IDBObjectStore) => void} change @returns {Promise<void>} */
async function write(change) {
  const transaction = (await database).transaction('tasks', 'readwrite');
  change(transaction.objectStore('tasks'));
  transaction.commit();
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve();
    transaction.onabort = () => reject(transaction.error);
  });
}

/** @param {'at' | 'stage'} name */
const index = async (name) => (await database).transaction('tasks').objectStore('tasks').index(name);

/** Records a task, and says whether it is new. @param {Entry} entry */
export async function claim(entry) {
  try {
    await write((tasks) => tasks.add(entry));
    return true;
  } catch (error) {
    if (error instanceof DOMException && error.name === 'ConstraintError') return false;
    throw error;
  }
}

/** @param {Entry} entry */
export const save = (entry) => write((tasks) => tasks.put(entry));

/** @param {Entry['stage']} stage @returns {Promise<Entry[]>} */
export const atStage = async (stage) => outcome((await index('stage')).getAll(stage));

/** The newest entries, oldest first. @param {number} most */
export async function newest(most) {
  /** @type {Entry[]} */
  const found = [];
  const request = (await index('at')).openCursor(null, 'prev');
  for (let cursor; found.length < most && (cursor = await outcome(request)); cursor.continue()) found.unshift(cursor.value);
  return found;
}

export async function prune() {
  const old = await outcome((await index('at')).getAllKeys(IDBKeyRange.upperBound(Date.now() - KEEP_MS)));
  await write((tasks) => old.forEach((key) => tasks.delete(key)));
}
