// [TABS], [OPEN] and [CLOSE].
import { permit, permitted } from './consent.js';
import { because, MAX_HOPS, webURL } from './fetching.js';
import { siteOf } from './rules.js';
import { documents, enter, findTab, loaded } from './tabs.js';
import { Failure, within } from './task.js';

/** @typedef {import('./task.js').Task} Task */

const OPEN_MS = 20_000;
const rules = chrome.declarativeNetRequest;
let lastRule = 0;

/** Lifts fences that an earlier worker left standing. */
export async function clearFences() {
  await rules.updateSessionRules({ removeRuleIds: (await rules.getSessionRules()).map((rule) => rule.id) });
}

/**
 * Navigates a tab inside a fence that admits only the URL's site, and returns where it was redirected beyond that, if anywhere.
 * @param {Task} task
 * @param {number} tabId
 * @param {string} url
 */
async function fencedVisit(task, tabId, url) {
  const ids = [++lastRule, ++lastRule];
  /** @type {chrome.declarativeNetRequest.RuleCondition} */
  const condition = { tabIds: [tabId], resourceTypes: ['main_frame'] };
  const { promise, resolve } = /** @type {PromiseWithResolvers<{url: string, error?: string}>} */ (Promise.withResolvers());
  /** @param {{tabId: number, frameId: number, url: string, error?: string}} event */
  const ended = (event) => event.tabId === tabId && event.frameId === 0 && event.url !== 'about:blank' && resolve(event);
  const events = [chrome.webNavigation.onCommitted, chrome.webNavigation.onErrorOccurred];
  for (const event of events) event.addListener(ended);
  try {
    await rules.updateSessionRules({
      addRules: [
        { id: ids[0], priority: 1, action: { type: 'block' }, condition },
        { id: ids[1], priority: 2, action: { type: 'allow' }, condition: { ...condition, urlFilter: `|${siteOf(url)}/` } },
      ],
    });
    await chrome.tabs.update(tabId, { url });
    const end = await within(task, OPEN_MS, promise);
    if (end?.error === 'net::ERR_BLOCKED_BY_CLIENT' && siteOf(end.url) !== siteOf(url)) return end.url;
    if (!end || end.error) throw new Error(end?.error ?? 'the site does not answer');
    return '';
  } finally {
    for (const event of events) event.removeListener(ended);
    await rules.updateSessionRules({ removeRuleIds: ids });
  }
}

/** @param {Task} task */
export async function open(task) {
  let url = webURL(task.rest).href;
  await permit(task, url);
  const { id: tabId = -1 } = await chrome.tabs.create({ url: 'about:blank' });
  try {
    await loaded(task, tabId);
    for (let hop = 0; (url = await fencedVisit(task, tabId, url)); hop++) {
      if (hop === MAX_HOPS) throw new Error(`more than ${MAX_HOPS} redirects`);
      await permit(task, url);
    }
    const top = await enter(task, tabId, OPEN_MS);
    return `opened (tab ${tabId}): ${top.title} — ${top.url}`;
  } catch (error) {
    await chrome.tabs.remove(tabId).catch(() => {});
    throw because('open_error', error);
  }
}

/** Finds a portal that was open before the extension was. A page that is stuck is not waited for. @param {Task} task @param {number[]} tabIds */
const glance = (task, tabIds) => within(task, 1000, Promise.allSettled(tabIds.map((tabId) => documents(task, tabId))));

/** @param {Task} task */
export async function close(task) {
  if (task.rest) throw new Failure('bad_args', 'write [CLOSE@url], or [CLOSE] for the tab in front');
  const tabId = await findTab(task);
  await glance(task, [tabId]);
  // The person may go elsewhere in the tab while being asked.
  for (let url; !permitted((url = (await chrome.tabs.get(tabId)).url ?? ''), task); ) await permit(task, url);
  const closed = await within(task, 5000, chrome.tabs.remove(tabId).then(() => true)).catch((error) => Promise.reject(because('close_error', error)));
  if (!closed) throw new Failure('close_error', 'the page asks the person whether to leave');
  return `closed tab ${tabId}`;
}

/** Lists the tabs of allowed sites, and only counts the others. @param {Task} task */
export async function listTabs(task) {
  const [all, groups] = await Promise.all([chrome.tabs.query({}), chrome.tabGroups.query({})]);
  const allowed = () => all.filter((tab) => permitted(tab.url ?? ''));
  await glance(task, allowed().filter((tab) => !tab.discarded && !tab.frozen).map((tab) => tab.id ?? -1));
  const tabs = allowed();
  const lines = [...groups, { id: chrome.tabGroups.TAB_GROUP_ID_NONE, title: 'ungrouped' }].flatMap(({ id, title }) => {
    const own = tabs.filter((tab) => tab.groupId === id).map((tab) => `   ${tab.active ? '*' : ' '} [w${tab.windowId}] ${tab.title} — ${tab.url}`);
    return own.length ? [`▸ [${title ?? ''}]`, ...own] : [];
  });
  const hidden = all.filter((tab) => siteOf(tab.url)).length - tabs.length;
  return (lines.join('\n') || '(no tabs)') + (hidden ? `\n(${hidden} more on sites that are not allowed)` : '');
}
