// Finds the tab and the document that a task means, and calls the page script there.
// A call names a document, not a tab, so a page that has navigated since it was permitted is never reached.
/* global usherLent -- in the functions that run in a page */
import { markPortal, permit, permitted } from './consent.js';
import { siteOf } from './rules.js';
import { Failure, messageOf, within } from './task.js';

/** @typedef {import('./task.js').Task} Task */
/** @typedef {{tabId: number, frameId: number, documentId: string, url: string, site: string, title: string, complete: boolean, ready: boolean}} Doc */

const SCRIPTS = ['dom', 'roles', 'refs', 'snapshot', 'act', 'fields'].map((name) => `page/${name}.js`).concat('content/overlay.js', 'content/lent.js');
const LOAD_MS = 15_000;
const ANSWER_MS = 30_000;

/** What a task may learn about a tab by guessing: not the query, which may hold a token, until its site is allowed. @param {string} url */
const matchable = (url) => (permitted(url) ? url : url.replace(/[?#].*/s, ''));

/** The id of the tab that `@text` names, or with no target the one in front. @param {Task} task */
export async function findTab({ target }) {
  const tabs = await chrome.tabs.query(target ? { discarded: false } : { active: true, lastFocusedWindow: true });
  const [tab] = tabs
    .filter(({ url = '' }) => !target || matchable(url).includes(target))
    .sort((a, b) => Number(b.active) - Number(a.active) || (b.lastAccessed ?? 0) - (a.lastAccessed ?? 0));
  if (tab?.id === undefined) throw new Failure('no_tab', '(no target tab)');
  return tab.id;
}

/** @param {number} tabId */
const getTab = (tabId) => chrome.tabs.get(tabId).catch(() => Promise.reject(new Failure('no_tab', '(no target tab)')));

/**
 * The tab once its top document has loaded, or as it is after ms. A tab also counts as
 * loading while any frame is, and no event says when that ends, so it is asked again.
 * @param {Task} task
 * @param {number} tabId
 */
export async function loaded(task, tabId, ms = LOAD_MS) {
  for (const end = Date.now() + ms; ; await within(task, 20)) {
    const tab = await getTab(tabId);
    if (tab.status !== 'loading' || Date.now() >= end) return tab;
    if (!tab.pendingUrl && (await documents(task, tabId))[0]?.complete) return tab;
  }
}

/** @template T @param {Pick<Task, 'signal'>} task @param {Promise<T>} promise @returns {Promise<T>} */
export async function answered(task, promise, ms = ANSWER_MS) {
  const settled = await within(task, ms, promise.then((value) => ({ value })));
  if (!settled) throw new Failure('timeout', 'the page does not answer; it may be showing a dialog');
  return settled.value;
}

/** Runs in a page, allowed or not. What it returns stays in this browser until the site is permitted. */
function identify() {
  const portal = document.querySelector('meta[name="usher-portal" i]') !== null;
  const complete = document.readyState === 'complete';
  return { url: location.href, origin: self.origin, title: document.title, portal, complete, ready: Object.hasOwn(globalThis, 'usherLent') };
}

/** The tab's documents, top first, with no permission asked. @param {Pick<Task, 'signal'>} task @param {number} tabId @returns {Promise<Doc[]>} */
export async function documents(task, tabId, allFrames = false) {
  const probing = chrome.scripting.executeScript({ target: { tabId, allFrames }, func: identify, injectImmediately: true });
  const found = await answered(task, probing.catch(() => []));
  return found.sort((a, b) => a.frameId - b.frameId).flatMap(({ frameId, documentId, result }) => {
    if (!result) return [];
    const site = siteOf(result.url) || siteOf(result.origin);
    if (result.portal) markPortal(site);
    return [{ ...result, tabId, frameId, documentId, site }];
  });
}

/** The tab's top document, loaded and permitted. @param {Task} task @param {number} tabId @returns {Promise<Doc>} */
export async function enter(task, tabId, ms = LOAD_MS) {
  const tab = await loaded(task, tabId, ms);
  // A tab that Chrome has frozen to save energy runs no script until it is shown.
  if (tab.frozen) await permit(task, tab.url ?? '').then(() => chrome.tabs.update(tabId, { active: true }));
  const [top] = await documents(task, tabId);
  await permit(task, top?.site ?? tab.url);
  if (!top) throw new Failure('scripting_error', 'the tab shows an error or a page that extensions may not use');
  return top;
}

/** @param {Task} task */
export const enterTarget = async (task) => enter(task, await findTab(task));

/**
 * Calls a function of content/lent.js in a permitted document, and throws the failure that it returns.
 * @param {Pick<Task, 'signal'>} task
 * @param {Doc} doc
 * @param {keyof typeof usherLent} name
 * @param {...unknown} args
 * @returns {Promise<any>}
 */
export async function call(task, doc, name, ...args) {
  const where = { target: { tabId: doc.tabId, documentIds: [doc.documentId] }, injectImmediately: true };
  const run = async () => {
    if (!doc.ready) await chrome.scripting.executeScript({ ...where, files: SCRIPTS });
    doc.ready = true;
    task.signal.throwIfAborted();
    /** @type {(name: string, args: unknown[]) => unknown} */
    const func = (name, args) => Reflect.get(usherLent, name)(...args);
    return (await chrome.scripting.executeScript({ ...where, func, args: [name, args] }))[0]?.result;
  };
  // Chrome's own message can name the page that the tab has moved to.
  const gone = new Failure('navigated', 'the page changed before it answered');
  /** @type {any} */
  const result = await answered(task, run().catch((error) => Promise.reject(/could not load file/i.test(messageOf(error)) ? error : gone)));
  if (result == null) throw gone;
  if (result.reason) throw new Failure(result.reason, result.text);
  return result;
}

/** @param {unknown} error */
export const navigated = (error) => error instanceof Failure && error.reason === 'navigated';

/** @typedef {'refs' | 'snap' | 'hud' | 'log'} Note */

/** Keeps something about a tab until it closes, through this worker's sleep. @param {number} tabId @param {Note} kind @param {unknown} value */
export const remember = (tabId, kind, value) => chrome.storage.session.set({ [`${kind} ${tabId}`]: value });

/** @param {number} tabId @param {Note} kind @returns {Promise<any>} */
export const recall = async (tabId, kind) => (await chrome.storage.session.get(`${kind} ${tabId}`))[`${kind} ${tabId}`];

/** @param {number} tabId */
export const forget = (tabId) => chrome.storage.session.remove(['refs', 'snap', 'hud', 'log'].map((kind) => `${kind} ${tabId}`));
