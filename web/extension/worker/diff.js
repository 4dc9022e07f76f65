// [SNAP] and [DIFF]: what a page offers, and what has changed since.
import { acting, press } from './actions.js';
import { capture, saveShot } from './shots.js';
import { call, enter, enterTarget, navigated, recall, remember } from './tabs.js';
import { argsOf, Failure, within } from './task.js';

/** @typedef {import('./task.js').Task} Task */
/** @typedef {import('./tabs.js').Doc} Doc */
/** @typedef {{fields: string[], buttons: string[], errors: string[], text: string[], busy: boolean}} Snap */

/** How long a page may rest and be done, take to react at all, keep changing by itself, and take in all. */
const WAIT_MS = { rest: 150, react: 3000, restless: 2000, most: 15_000 };
const MAX_LINES = 25;

/** @param {Task} task */
export async function snap(task) {
  const top = await enterTarget(task);
  /** @type {Snap} */
  const now = await call(task, top, 'snap');
  await remember(top.tabId, 'snap', now);
  return `snap · fields:${now.fields.length} buttons:[${now.buttons.join(',')}] errors:[${now.errors.join('|')}]`;
}

/** Follows the requests that a tab's scripts make from now on. @param {number} tabId */
function watchRequests(tabId) {
  const pending = new Set();
  /** @type {chrome.webRequest.RequestFilter} */
  const filter = { urls: ['<all_urls>'], tabId, types: ['main_frame', 'xmlhttprequest', 'script'] };
  const began = (/** @type {{requestId: string}} */ { requestId }) => void pending.add(requestId);
  const ended = (/** @type {{requestId: string}} */ { requestId }) => void pending.delete(requestId);
  const { onBeforeRequest, onCompleted, onErrorOccurred } = chrome.webRequest;
  onBeforeRequest.addListener(began, filter);
  onCompleted.addListener(ended, filter);
  onErrorOccurred.addListener(ended, filter);
  const stop = () => {
    onBeforeRequest.removeListener(began);
    onCompleted.removeListener(ended);
    onErrorOccurred.removeListener(ended);
  };
  return { pending, stop };
}

/**
 * The page once it has reacted, has no request under way and has come to rest. Timers run here, since a background tab's are slowed.
 * @param {Task} task
 * @param {number} tabId
 * @param {Snap} before
 * @param {Set<unknown>} pending
 * @param {boolean} acted whether a reaction is to be expected
 */
async function settled(task, tabId, before, pending, acted) {
  const start = Date.now();
  let [last, changedAt, busyAt] = [JSON.stringify(before), acted ? 0 : start, start];
  for (;;) {
    const top = await enter(task, tabId);
    /** @type {Snap | null} */
    const now = await call(task, top, 'snap').catch((error) => (navigated(error) ? null : Promise.reject(error)));
    const time = Date.now();
    if (!now || (now.busy && !before.busy) || pending.size) busyAt = time;
    if (JSON.stringify(now) !== last) [last, changedAt] = [JSON.stringify(now), time];
    const resting = changedAt ? time - Math.max(changedAt, busyAt) >= WAIT_MS.rest || time - busyAt >= WAIT_MS.restless : time - busyAt >= WAIT_MS.react;
    if (now && (resting || time - start >= WAIT_MS.most)) return { top, now };
    await within(task, 30);
  }
}

/** The lines of a that b lacks, counting repeats. @param {string[]} a @param {string[]} b */
function minus(a, b) {
  const others = Map.groupBy(b, (line) => line);
  return a.filter((line) => others.get(line)?.pop() === undefined);
}

/** @param {string[]} lines */
const some = (lines) => (lines.length > MAX_LINES ? [...lines.slice(0, MAX_LINES - 1), `…and ${lines.length - MAX_LINES + 1} more`] : lines);

/** @param {Task} task */
export async function diff(task) {
  const args = argsOf(task.rest).filter(Boolean);
  const pictured = /^screenshot$/i.test(args.at(-1) ?? '') && Boolean(args.pop());
  const [, how, wanted] = /^(click|clicktext):\s*(.+)$/is.exec(args[0] ?? '') ?? [];
  if (args.length > (how ? 1 : 0)) throw new Failure('bad_args', 'write [DIFF], [DIFF] click:selector or [DIFF] clicktext:label, then :: screenshot if wanted');

  /** @param {Doc} first */
  const compare = async (first) => {
    const requests = watchRequests(first.tabId);
    try {
      /** @type {Snap} */
      const before = await call(task, first, 'snap');
      /** @type {Snap} */
      const base = (await recall(first.tabId, 'snap')) ?? before;
      if (how) {
        const missing = new Failure('no_match', `(diff: target not found: ${args[0]})`);
        await press(task, first, wanted, how.length > 'click'.length).catch((error) => Promise.reject(error.reason === 'no_match' ? missing : error));
      }
      return { base, ...(await settled(task, first.tabId, before, requests.pending, Boolean(how))) };
    } finally {
      requests.stop();
    }
  };
  const { base, top, now } = await (how ? acting(task, compare) : compare(await enterTarget(task)));
  const image = pictured ? await capture(task, top) : undefined;
  const output = JSON.stringify({
    addedFields: minus(now.fields, base.fields),
    removedFields: minus(base.fields, now.fields),
    addedButtons: minus(now.buttons, base.buttons),
    removedButtons: minus(base.buttons, now.buttons),
    addedText: some(minus(now.text, base.text)),
    removedText: some(minus(base.text, now.text)),
    errors: now.errors,
    screenshot: image && (await saveShot(task, image, '', 'diff')),
  });
  return { output, image };
}
