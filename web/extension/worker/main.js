// The service worker. Chrome may stop it at any time and starts it again for any event below, so listeners are added
// at once and their work waits for `ready`.
import { answer, choose, loadConsent, markPortal, permitted, setSite } from './consent.js';
import { release, releaseAll } from './devtools.js';
import { loadDownloads, stopDownloads, underWay } from './downloads.js';
import { noteRedirect } from './fetching.js';
import { hidePanel, log, restorePanel } from './hud.js';
import { prune } from './ledger.js';
import { connect, link } from './link.js';
import { clearFences } from './opening.js';
import { cancel, catchUp, recover, running, stopAll, take, tell } from './runner.js';
import { loadSettings, saveConnection } from './settings.js';
import { forget } from './tabs.js';
import { changes, messageOf } from './task.js';
import { signal, view } from './view.js';

link.onAlive = catchUp;
link.onEvent = (event, payload) => {
  if (event === 'task.assign') void take(payload);
  if (event === 'task.cancel') cancel(payload.task_id);
};
const ready = Promise.all([loadSettings(), loadConsent(), loadDownloads(), clearFences()]).then(recover).then(() => void connect());

// Starting is all that it takes to join again.
chrome.runtime.onStartup.addListener(() => {});
void chrome.alarms.create('wake', { periodInMinutes: 0.5 });
chrome.alarms.onAlarm.addListener(() => void prune());
// With the bus away, only calls to Chrome keep a worker with work in hand awake.
setInterval(() => running.size + underWay.size > 0 && chrome.runtime.getPlatformInfo(), 20_000);

/** @param {boolean} paused */
function pause(paused) {
  const saving = choose({ paused });
  if (paused) {
    stopAll();
    stopDownloads();
    void releaseAll();
  }
  return saving;
}

/** @typedef {Record<string, (args: any, tab: chrome.tabs.Tab & {id: number}) => Promise<unknown>>} Commands */

/** What each of the extension's pages may ask. The panel lies in a site's page, where a click can be tricked, so it can widen nothing. @type {Record<string, Commands>} */
const COMMANDS = {
  '/ui/popup.html': {
    pause: ({ paused }) => pause(paused),
    answer: ({ site, choice, shown }) => answer(site, choice, shown),
    site: ({ site, list }) => setSite(site, list),
    connect: (form) => saveConnection(form).then(() => void connect()),
  },
  '/ui/panel.html': {
    pause: () => pause(true),
    hide: (_, tab) => hidePanel(tab.id),
    tell: async ({ text }, { id, url = '' }) => Promise.all([log(id, { kind: 'person', text }), tell(text, permitted(url) ? url : '')]),
  },
};

/** The path of the extension's own page that sent a message, or ''. @param {chrome.runtime.MessageSender} [sender] */
const pageOf = (sender) => (sender?.origin === location.origin ? new URL(sender.url ?? '').pathname : '');

chrome.runtime.onMessage.addListener(({ command, args }, sender, respond) => {
  const run = COMMANDS[pageOf(sender)]?.[command];
  if (!run) return false;
  ready.then(() => run(args, /** @type {any} */ (sender.tab))).then(() => respond({}), (error) => respond({ error: messageOf(error) }));
  return true;
});

chrome.runtime.onConnect.addListener((port) => {
  if (pageOf(port.sender) !== '/ui/popup.html') return port.disconnect();
  const open = new AbortController();
  port.onDisconnect.addListener(() => open.abort());
  const update = () => open.signal.aborted || port.postMessage(view());
  changes.addEventListener('change', update, { signal: open.signal });
  void ready.then(update);
});

changes.addEventListener('change', signal);
chrome.notifications.onClicked.addListener(() => void chrome.action.openPopup().catch(() => chrome.tabs.create({ url: '/ui/popup.html' })));
chrome.commands.onCommand.addListener(() => void ready.then(() => pause(true)));
chrome.debugger.onDetach.addListener(({ tabId = -1 }, reason) => {
  void release(tabId);
  // Cancel on Chrome's debugging bar is the person saying stop.
  if (reason === 'canceled_by_user') void ready.then(() => pause(true));
});
chrome.tabs.onRemoved.addListener((tabId) => void forget(tabId));
chrome.webNavigation.onDOMContentLoaded.addListener(({ tabId, frameId }) => {
  if (frameId === 0) ready.then(() => restorePanel(tabId)).catch(() => {});
});
chrome.webRequest.onBeforeRedirect.addListener(noteRedirect, { urls: ['<all_urls>'], tabId: -1, types: ['xmlhttprequest'] });
chrome.webRequest.onHeadersReceived.addListener(
  ({ url, responseHeaders }) => void (responseHeaders?.some(({ name }) => name.toLowerCase() === 'x-usher-portal') && markPortal(url)),
  { urls: ['<all_urls>'], types: ['main_frame', 'sub_frame'] },
  ['responseHeaders'],
);
