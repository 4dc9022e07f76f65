// [DOWNLOAD], [DOWNLOAD?] and [CANCEL]. Chrome's own downloader follows redirects to any site, so the file is fetched
// here, hop by hop, and Chrome only saves it. The ids are the extension's: the person's downloads cannot be seen or cancelled.
import { because, get, webURL } from './fetching.js';
import { argsOf, count, Failure, messageOf, within } from './task.js';

/** @typedef {import('./task.js').Task} Task */
/** @typedef {{id: number, state: 'in_progress' | 'complete' | 'interrupted', path: string, bytes: number, error?: string}} Download */

const KEPT = 200;

/** @type {Download[]} */
let downloads = [];
/** @type {Map<Download, AbortController>} */
export const underWay = new Map();

export async function loadDownloads() {
  /** @type {{downloads?: Download[]}} */
  const saved = await chrome.storage.local.get('downloads');
  downloads = (saved.downloads ?? []).map((d) => (d.state === 'in_progress' ? { ...d, state: 'interrupted', error: 'CRASH' } : d));
}

/** A path below the downloads folder. @param {string} path */
export function safePath(path) {
  const parts = path.split(/[/\\]/).map((part) => part.replace(/[<>:"|?*~\p{C}]/gu, '_').replace(/^[\s.]+|[\s.]+$/g, '')).filter(Boolean);
  // The extension's own folder may be in there.
  if (parts.at(-1)?.toLowerCase() === 'config.local.json') throw new Failure('bad_args', 'a download cannot be named config.local.json');
  return parts.join('/');
}

/** The name that a response gives its file. @param {Response} response */
function nameOf(response) {
  const given = response.headers.get('Content-Disposition') ?? '';
  const named = /filename\*=utf-8'[^']*'([^;]+)/i.exec(given) ?? /filename="([^"]+)"/i.exec(given) ?? /filename=([^;]+)/i.exec(given);
  // A header's bytes arrive one to a character, and an address has them escaped.
  const bytes = (named?.[1] ?? new URL(response.url).pathname).replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  return safePath(new TextDecoder().decode(Uint8Array.from(bytes, (c) => c.charCodeAt(0))).split(/[/\\]/).at(-1) ?? '') || 'download';
}

/** @param {Download} download */
const lineOf = ({ state, id, path, bytes, error }) => `download ${state} (id=${id}) → ${path} (${bytes} bytes)${error ? ` error=${error}` : ''}`;

/** A service worker cannot give a blob an address, so an offscreen page does. @param {Blob | string} message a blob, or an address to revoke */
function viaOffscreen(message) {
  return navigator.locks.request('offscreen', async () => {
    if (!(await chrome.offscreen.hasDocument())) {
      await chrome.offscreen.createDocument({ url: 'ui/offscreen.html', reasons: ['BLOBS'], justification: 'Saves downloaded files' });
    }
    const channel = new BroadcastChannel('blobs');
    channel.postMessage(message);
    /** @type {MessageEvent<string>} */
    const { data } = await new Promise((resolve) => (channel.onmessage = resolve));
    channel.close();
    return data;
  });
}

/** Has Chrome write a local URL to the download's path. @param {Download} download @param {string} url @param {AbortSignal} signal */
async function write(download, url, signal) {
  signal.throwIfAborted();
  const id = await chrome.downloads.download({ url, filename: download.path, saveAs: false, conflictAction: 'uniquify' });
  const { promise, resolve } = /** @type {PromiseWithResolvers<chrome.downloads.DownloadItem | undefined>} */ (Promise.withResolvers());
  const check = () => void chrome.downloads.search({ id }).then(([item]) => item?.state !== 'in_progress' && resolve(item));
  chrome.downloads.onChanged.addListener(check);
  signal.addEventListener('abort', () => chrome.downloads.cancel(id));
  check();
  const item = await promise;
  chrome.downloads.onChanged.removeListener(check);
  if (item?.state !== 'complete') throw new Error(item?.error ?? 'USER_CANCELED');
  Object.assign(download, { state: 'complete', path: item.filename, bytes: item.bytesReceived });
}

/**
 * Records a download and waits for it, up to ms. It goes on after that, until it ends or is cancelled.
 * @param {Task} task
 * @param {string} path
 * @param {number} ms
 * @param {AbortController} stop
 * @param {(download: Download) => Promise<void>} work
 */
async function track(task, path, ms, stop, work) {
  /** @type {Download} */
  const download = { id: (downloads.at(-1)?.id ?? 0) + 1, state: 'in_progress', path, bytes: 0 };
  downloads = [...downloads.slice(1 - KEPT), download];
  underWay.set(download, stop);
  task.progress(lineOf(download));
  const ended = chrome.storage.local.set({ downloads })
    .then(() => work(download))
    .catch((error) => {
      const code = /^[A-Z_]+$/.test(messageOf(error)) ? messageOf(error) : error instanceof TypeError ? 'NETWORK_FAILED' : 'FILE_FAILED';
      Object.assign(download, { state: 'interrupted', error: stop.signal.aborted ? 'USER_CANCELED' : code });
    })
    .then(() => {
      underWay.delete(download);
      return chrome.storage.local.set({ downloads });
    });
  await within(task, ms, ended);
  if (download.state === 'interrupted') throw new Failure('download_interrupted', lineOf(download));
  return lineOf(download);
}

/** Saves a data URL, and returns its download line. @param {Task} task @param {string} url @param {string} path */
export function saveFile(task, url, path) {
  const stop = new AbortController();
  return track(task, path, 120_000, stop, (download) => write(download, url, stop.signal));
}

/** @param {Task} task */
export async function download(task) {
  const [address, wanted = '', limit] = argsOf(task.rest);
  const [url, path, ms] = [webURL(address), safePath(wanted), count(limit, 120_000, 600_000)];
  const stop = new AbortController();
  task.signal.addEventListener('abort', () => stop.abort());
  const response = await get(task, url, stop.signal).catch((error) => Promise.reject(because('download_error', error)));
  const name = path && !/[/\\]$/.test(wanted) ? path : safePath(`${path}/${nameOf(response)}`);
  return track(task, name, ms, stop, async (download) => {
    if (!response.ok) throw new Error({ 401: 'SERVER_UNAUTHORIZED', 403: 'SERVER_FORBIDDEN', 404: 'SERVER_BAD_CONTENT' }[response.status] ?? 'SERVER_FAILED');
    const counter = new TransformStream({
      transform(chunk, out) {
        download.bytes += chunk.length;
        out.enqueue(chunk);
      },
    });
    // With any other type, Chrome would change the name's ending to suit it.
    const blob = await new Response(response.body?.pipeThrough(counter), { headers: { 'Content-Type': 'application/octet-stream' } }).blob();
    const local = await viaOffscreen(blob);
    await write(download, local, stop.signal).finally(() => viaOffscreen(local));
  });
}

/** @param {string} id */
function find(id) {
  if (!/^\d+$/.test(id)) throw new Failure('bad_args', "give a download's id");
  const found = downloads.find((d) => d.id === Number(id));
  if (!found) throw new Failure('not_found', `download id=${id} not found`);
  return found;
}

/** @param {Task} task */
export const downloadState = async (task) => lineOf(find(task.rest));

/** Stops downloads, and says how many were under way. @param {Download[]} which */
export function stopDownloads(which = [...underWay.keys()]) {
  const stopped = which.filter((d) => d.state === 'in_progress');
  for (const download of stopped) {
    Object.assign(download, { state: 'interrupted', error: 'USER_CANCELED' });
    underWay.get(download)?.abort();
  }
  return stopped.length;
}

/** @param {Task} task */
export async function cancelDownload(task) {
  if (/^all$/i.test(task.rest)) return `cancelled ${stopDownloads()} in-progress download(s)`;
  stopDownloads([find(task.rest)]);
  return downloadState(task);
}
