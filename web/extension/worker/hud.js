// [HUD] and [SAY]. The log and the chat are in ui/panel.html, a frame of the extension's own, which the page cannot read or type in.
import { permitted } from './consent.js';
import { call, documents, enterTarget, recall, remember } from './tabs.js';
import { Failure } from './task.js';

/** @typedef {import('./task.js').Task} Task */
/** @typedef {{kind: 'action' | 'agent' | 'person', text: string}} Line */

const KEPT = 100;
const MAX_SAID = 2000;
const FOREVER = { signal: new AbortController().signal };

/** @param {number} tabId @param {Line} line */
export function log(tabId, line) {
  return navigator.locks.request('log', async () => remember(tabId, 'log', [...((await recall(tabId, 'log')) ?? []), line].slice(-KEPT)));
}

/** @param {number} tabId @param {string} text */
export const logAction = (tabId, text) => void log(tabId, { kind: 'action', text });

/** @param {Task} task @param {boolean} on */
async function show(task, on) {
  const top = await enterTarget(task);
  await remember(top.tabId, 'hud', on);
  await call(task, top, 'panel', on);
  return top.tabId;
}

/** @param {Task} task */
export async function hud(task) {
  const on = task.rest.toLowerCase() !== 'off';
  return `hud ${on ? 'on' : 'off'} @ tab ${await show(task, on)}`;
}

/** @param {Task} task */
export async function say(task) {
  if (!task.rest || task.rest.length > MAX_SAID) throw new Failure('bad_args', `write [SAY] text, of up to ${MAX_SAID} characters`);
  const tabId = await show(task, true);
  await log(tabId, { kind: 'agent', text: task.rest });
  return `said @ tab ${tabId}`;
}

/** Carries the panel over to a tab's new page, if that is allowed. @param {number} tabId */
export async function restorePanel(tabId) {
  if (!(await recall(tabId, 'hud'))) return;
  const [top] = await documents(FOREVER, tabId);
  if (top && permitted(top.site)) await call(FOREVER, top, 'panel', true);
}

/** @param {number} tabId */
export async function hidePanel(tabId) {
  await remember(tabId, 'hud', false);
  const [top] = await documents(FOREVER, tabId);
  if (top?.ready) await call(FOREVER, top, 'panel', false);
}
