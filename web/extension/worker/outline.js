// [OUTLINE], and the `@N` refs that it hands out.
import { permit, permitted } from './consent.js';
import { call, documents, enterTarget, navigated, recall, remember } from './tabs.js';
import { count, Failure } from './task.js';

/** @typedef {import('./task.js').Task} Task */
/** @typedef {import('./tabs.js').Doc} Doc */

/** @param {Task} task */
export async function outline(task) {
  const most = count(task.rest, 400, 100_000);
  const top = await enterTarget(task);
  const frames = (await documents(task, top.tabId, true)).filter((doc) => doc.frameId !== 0);
  /** @type {[documentId: string, ref: string][]} */
  const refs = [];
  const lines = [];
  for (const doc of [top, ...frames]) {
    if (!permitted(doc.site, task)) {
      lines.push('== frame (its site is not allowed)');
      continue;
    }
    /** @type {{line: string, ref?: string}[]} */
    const items = await call(task, doc, 'outline', most).catch((error) => (doc !== top && navigated(error) ? [] : Promise.reject(error)));
    if (doc !== top && items.length) lines.push(`== frame ${doc.url}`);
    for (const { line, ref } of items) lines.push(ref ? `@${refs.push([doc.documentId, ref])} ${line}` : line);
  }
  await remember(top.tabId, 'refs', refs);
  return [`${top.title} | ${top.url}`, `refs: ${refs.length} (use @N as a selector)`, ...lines].join('\n');
}

/**
 * The permitted document that a selector applies to, and the selector as the page script takes it.
 * @param {Task} task
 * @param {Doc} top
 * @param {string} selector
 * @returns {Promise<[Doc, string]>}
 */
export async function locate(task, top, selector) {
  if (!/^@\d+$/.test(selector)) return [top, selector];
  const [documentId, ref] = (await recall(top.tabId, 'refs'))?.[Number(selector.slice(1)) - 1] ?? [];
  const doc = documentId === top.documentId ? top : (await documents(task, top.tabId, true)).find((d) => d.documentId === documentId);
  if (!doc) throw new Failure('stale_ref', `${selector} is not on the page; take a new [OUTLINE]`);
  await permit(task, doc.site);
  return [doc, `@${ref}`];
}
