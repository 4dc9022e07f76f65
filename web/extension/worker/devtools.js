// chrome.debugger, for what only it can do: real mouse input, script under a strict CSP, and a picture of a background tab.
// Chrome shows a bar while it is attached, so it is let go soon after use.
import { settings } from './settings.js';

const IDLE_MS = 10_000;

/** @type {Map<number, {attached: Promise<boolean>, users: number, timer?: ReturnType<typeof setTimeout>}>} */
const held = new Map();

/** @param {number} tabId */
export function release(tabId) {
  clearTimeout(held.get(tabId)?.timer);
  held.delete(tabId);
  return chrome.debugger.detach({ tabId }).catch(() => {});
}

export const releaseAll = () => Promise.all([...held.keys()].map(release));

/** @typedef {(method: string, params: Record<string, unknown>) => Promise<any>} Send */

/**
 * Runs work with a way to send CDP commands to the tab, or with null where Chrome or the settings forbid that.
 * @template T
 * @param {number} tabId
 * @param {(send: Send | null) => Promise<T>} work
 */
export async function withDevtools(tabId, work) {
  if (!settings.cdp) return work(null);
  // An earlier worker may have left the tab attached.
  const attach = () => release(tabId).then(() => chrome.debugger.attach({ tabId }, '1.3')).then(() => true, () => false);
  const hold = held.get(tabId) ?? { attached: attach(), users: 0 };
  held.set(tabId, hold);
  clearTimeout(hold.timer);
  hold.users++;
  try {
    if (await hold.attached) return await work((method, params) => chrome.debugger.sendCommand({ tabId }, method, params));
    held.delete(tabId);
    return await work(null);
  } finally {
    if (--hold.users === 0 && held.get(tabId) === hold) hold.timer = setTimeout(() => release(tabId), IDLE_MS);
  }
}

/** Whether the tab still shows this document. CDP commands go to a tab, whatever it shows. @param {import('./tabs.js').Doc} doc */
export const stillShown = async ({ tabId, documentId }) => (await chrome.webNavigation.getFrame({ tabId, frameId: 0 }))?.documentId === documentId;
