// Markers that change a page.
import { permitted } from './consent.js';
import { stillShown, withDevtools } from './devtools.js';
import { logAction } from './hud.js';
import { locate } from './outline.js';
import { siteOf } from './rules.js';
import { call, enter, findTab, navigated } from './tabs.js';
import { Failure, within } from './task.js';

/** @typedef {import('./task.js').Task} Task */
/** @typedef {import('./tabs.js').Doc} Doc */

/** An action that opens a dialog has happened, though the page cannot say so until the person closes it. */
const DIALOG_MS = 3000;

/** Runs one action at a time in the target tab, which has one focus. @template T @param {Task} task @param {(top: Doc) => Promise<T>} act */
export async function acting(task, act) {
  if (!task.rest) throw new Failure('bad_args', 'the marker needs something to act on');
  const tabId = await findTab(task);
  return navigator.locks.request(`tab ${tabId}`, { signal: task.signal }, async () => {
    const top = await enter(task, tabId);
    logAction(tabId, task.summary);
    return act(top);
  });
}

/** Waits for an action that may leave the page or block it. @template T @param {Task} task @param {Promise<T>} action */
const carriedOut = (task, action) => within(task, DIALOG_MS, action.catch((error) => (navigated(error) ? undefined : Promise.reject(error))));

/** Real input goes to whatever is at a point, so it is used only in a tab where every frame is allowed. @param {Task} task @param {Doc} doc */
async function safeForMouse(task, { tabId, frameId }) {
  const [tab, frames] = await Promise.all([chrome.tabs.get(tabId), chrome.webNavigation.getAllFrames({ tabId })]);
  return frameId === 0 && tab.active && (frames ?? []).every(({ url }) => !siteOf(url) || permitted(url, task));
}

/**
 * Clicks what a selector or a label names.
 * @param {Task} task
 * @param {Doc} top
 * @param {string} wanted
 * @param {boolean} byLabel
 * @returns {Promise<{at: string, tag: string, trusted: boolean}>}
 */
export async function press(task, top, wanted, byLabel) {
  const [doc, selector] = byLabel ? [top, wanted] : await locate(task, top, wanted);
  /** @param {import('./devtools.js').Send | null} send */
  const pressWith = async (send) => {
    const { x, y, tag, ref, covered } = await call(task, doc, 'aim', selector, byLabel, send !== null);
    let trusted = false;
    if (send && !covered && (await safeForMouse(task, doc)) && (await stillShown(doc))) {
      task.signal.throwIfAborted();
      // The three are sent together, so that the page cannot put anything else under the pointer between them.
      const events = [{ type: 'mouseMoved' }, ...['mousePressed', 'mouseReleased'].map((type) => ({ type, button: 'left', clickCount: 1 }))];
      const sent = Promise.all(events.map((event) => send('Input.dispatchMouseEvent', { ...event, x, y })));
      trusted = !(await carriedOut(task, sent.then(() => call(task, doc, 'missed'))));
    }
    if (!trusted) await carriedOut(task, call(task, doc, 'click', ref, x, y));
    return { at: `@${Math.round(x)},${Math.round(y)}`, tag, trusted };
  };
  return (await safeForMouse(task, doc)) ? withDevtools(doc.tabId, pressWith) : pressWith(null);
}

/** @param {Task} task */
export const click = (task) => acting(task, async (top) => {
  const { at, trusted } = await press(task, top, task.rest, false);
  return `clicked ${task.rest}${trusted ? ' (trusted)' : ''} ${at}`;
});

/** @param {Task} task */
export const clickText = (task) => acting(task, async (top) => {
  const { at, tag } = await press(task, top, task.rest, true);
  return `clicked '${task.rest}' <${tag}> ${at}`;
});

/** [FILL] and [TYPE] both type, and differ in their words. @param {string} verb @param {string} suffix */
export const fill = (verb, suffix) => (/** @type {Task} */ task) => acting(task, async (top) => {
  const [, wanted, value = ''] = /^(.*?)\r?\n(.*)$/s.exec(task.rest) ?? /^(.*?)(?: =(?: (.*))?)?$/s.exec(task.rest) ?? [];
  const [doc, selector] = await locate(task, top, wanted.trim());
  const { held, kept, secret } = await call(task, doc, 'fill', selector, value);
  const line = `${verb} ${wanted.trim()} = ${held}`;
  if (!kept) throw new Failure('value_mismatch', `${line} (WARNING: page kept a different value than sent${secret ? '' : `: ${value}`})`);
  return line + suffix;
});

/** @param {Task} task */
export const submit = (task) => acting(task, async (top) => {
  const [doc, selector] = await locate(task, top, task.rest);
  const { ref, inForm } = await call(task, doc, 'formOf', selector);
  if (inForm) await carriedOut(task, call(task, doc, 'submit', ref));
  else await press(task, top, task.rest, false);
  return `submitted ${task.rest}`;
});
