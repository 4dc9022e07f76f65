// What every marker's code is given, and how it fails and waits.

/**
 * @typedef {object} Task
 * @property {string} key names it in this browser
 * @property {string} summary says what it does, without any value that it types
 * @property {string} target what follows `@` in the marker
 * @property {string} rest what follows the marker
 * @property {AbortSignal} signal ends it: the person paused, or the master cancelled
 * @property {Set<string>} once sites that the person allowed for this task alone
 * @property {(message: string) => void} progress tells the master why it is taking time
 */

/** @typedef {string | {output: string, image?: string, more?: number}} Answer `more` counts characters left unread. */

/** The most characters of output that a result carries. */
export const MAX_OUTPUT = 2_000_000;

/** A failure with a reason that a master can branch on. */
export class Failure extends Error {
  /** @param {string} reason @param {string} message */
  constructor(reason, message) {
    super(message);
    this.reason = reason;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Arguments are separated by ` :: `. @param {string} rest */
export const argsOf = (rest) => rest.split(/(?:^|\s)::(?:\s|$)/).map((arg) => arg.trim());

/** @param {string | undefined} text @param {number} fallback @param {number} most */
export function count(text, fallback, most) {
  if (!text) return fallback;
  if (!/^\d+$/.test(text) || Number(text) > most) throw new Failure('bad_args', `expected a whole number up to ${most}, not ${text}`);
  return Number(text);
}

/**
 * Settles as promise does, or with undefined after ms, or fails as soon as the task is stopped.
 * @template T
 * @param {Pick<Task, 'signal'>} task
 * @param {number} ms
 * @param {Promise<T>} [promise]
 * @returns {Promise<T | undefined>}
 */
export function within({ signal }, ms, promise) {
  const done = new AbortController();
  return new Promise((resolve, reject) => {
    promise?.then(resolve, reject);
    signal.throwIfAborted();
    const timer = setTimeout(resolve, ms);
    done.signal.onabort = () => clearTimeout(timer);
    signal.addEventListener('abort', () => reject(signal.reason), { signal: done.signal });
  }).finally(() => done.abort());
}

/** Fires `change` when something that the popup shows is different. */
export const changes = new EventTarget();
export const changed = () => void changes.dispatchEvent(new Event('change'));
