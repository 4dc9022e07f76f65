// Markers that read a page.
import { locate } from './outline.js';
import { call, enter, enterTarget, findTab, navigated } from './tabs.js';
import { argsOf, count, Failure, MAX_OUTPUT, within } from './task.js';

/** @typedef {import('./task.js').Task} Task */

/** @param {Task} task @returns {Promise<{output: string, more: number}>} */
export async function readText(task) {
  const [doc, selector] = await locate(task, await enterTarget(task), task.rest);
  return call(task, doc, 'text', selector, MAX_OUTPUT);
}

/** @param {Task} task */
export async function links(task) {
  const [doc, selector] = await locate(task, await enterTarget(task), task.rest || 'a[href]');
  /** @type {{text: string, href: string}[]} */
  const found = await call(task, doc, 'links', selector);
  return JSON.stringify(found, ['text', 'href']);
}

/** @param {Task} task */
export async function attributes(task) {
  const [wanted, name] = argsOf(task.rest);
  if (!wanted || !name) throw new Failure('bad_args', 'write [ATTR] selector :: name');
  const [doc, selector] = await locate(task, await enterTarget(task), wanted);
  return JSON.stringify(await call(task, doc, 'attributes', selector, name));
}

/** Waits in short turns, since the tab may move to another document or site meanwhile. @param {Task} task */
export async function wait(task) {
  const [wanted, limit] = argsOf(task.rest);
  if (!wanted) throw new Failure('bad_args', 'write [WAIT] selector, or [WAIT] text:words');
  const ms = count(limit, 10_000, 600_000);
  const tabId = await findTab(task);
  const start = Date.now();
  const left = () => Math.max(0, start + ms - Date.now());
  do {
    try {
      const [doc, selector] = await locate(task, await enter(task, tabId, Math.min(left(), 250)), wanted);
      if (await call(task, doc, 'appears', selector, Math.min(left(), 1000))) return `found ${wanted} after ${Date.now() - start}ms`;
    } catch (error) {
      const early = error instanceof Failure && error.reason === 'policy_denied' && (await chrome.tabs.get(tabId)).pendingUrl;
      if (!navigated(error) && !early) throw error;
      await within(task, 20);
    }
  } while (left());
  throw new Failure('timeout', `(timeout after ${ms}ms waiting for ${wanted})`);
}
