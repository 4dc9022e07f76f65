// The connection to the bus: one Phoenix channel that is joined again whenever it is lost.
import { notePortal } from './consent.js';
import { busURL, settings } from './settings.js';
import { changed, messageOf } from './task.js';

/** @typedef {{status: string, response?: Record<string, any>}} Reply */

/** Traffic at this pace also keeps the service worker awake, which takes a message every 30 s. */
const BEAT_MS = 15_000;
const RETRY_MS = { least: 200, most: 3000 };

export const link = {
  state: /** @type {'unset' | 'connecting' | 'joined' | 'trouble'} */ ('unset'),
  trouble: '',
  /** The name that this profile joins under. */
  name: '',
  workKey: '',
  /** Runs after each join and heartbeat. */
  onAlive() {},
  /** @type {(event: string, payload: Record<string, any>) => void} */
  onEvent() {},
};

/** @type {{socket: WebSocket, topic: string, joinRef: string, replies: Map<string, (reply: Reply) => void>} | null} */
let current = null;
let attempt = new AbortController();
let retryMs = RETRY_MS.least;
let lastRef = 0;

/** @param {typeof link.state} state */
function report(state, trouble = '') {
  Object.assign(link, { state, trouble });
  changed();
}

/** @param {string} event @param {object} payload @param {string} [topic] @returns {Promise<Reply>} */
function request(event, payload, topic) {
  return new Promise((resolve) => {
    if (current?.socket.readyState !== WebSocket.OPEN) return resolve({ status: 'offline' });
    const ref = String(++lastRef);
    if (event === 'phx_join') current.joinRef = ref;
    current.replies.set(ref, resolve);
    current.socket.send(JSON.stringify([topic ? null : current.joinRef, ref, topic ?? current.topic, event, payload]));
  });
}

/** Sends an event. Its reply has the status `offline` if the connection is lost first. @param {string} event @param {object} payload */
export const push = (event, payload) => (link.state === 'joined' ? request(event, { ...payload, from: link.name }) : Promise.resolve(/** @type {Reply} */ ({ status: 'offline' })));

/** A failed WebSocket says nothing about why, so a plain request finds out. It also names the newest work key. @param {string} base */
async function enquire(base) {
  const headers = { Authorization: `Bearer ${settings.connection.secret}` };
  try {
    const response = await fetch(`${base}/api/work-keys/latest`, { headers, credentials: 'omit', redirect: 'error', signal: AbortSignal.timeout(5000) });
    notePortal(response);
    const trouble = { 401: 'The bus refuses this token. Make one with “usher node add”.', 503: 'usher is locked. Run “usher unlock”.' }[response.status];
    return { trouble, workKey: (await response.json().catch(() => null))?.work_key };
  } catch {
    return {};
  }
}

/** @param {string} name @returns {Promise<Reply>} */
function join(name) {
  link.name = `${name}-${settings.suffix}`;
  const { role, machine, caps: capabilities } = settings;
  const version = `usher/${chrome.runtime.getManifest().version}`;
  return request('phx_join', { agent_name: link.name, role, machine, capabilities, preferred_model: 'browser', version });
}

/** Drops any connection and makes a new one from the settings. */
export async function connect() {
  attempt.abort();
  const { signal } = (attempt = new AbortController());
  const { bus, secret, name, workKey } = settings.connection;
  if (settings.fault) return report('trouble', settings.fault);
  if (!bus) return report('unset');
  if (link.state !== 'trouble') report('connecting');
  let base;
  try {
    base = busURL(bus);
  } catch (error) {
    return report('trouble', messageOf(error));
  }
  const enquiry = enquire(base);
  link.workKey = workKey || (await enquiry).workKey || 'default';
  if (signal.aborted) return;

  const socket = new WebSocket(`${base.replace(/^http/, 'ws')}/socket/websocket?vsn=2.0.0&token=${encodeURIComponent(secret)}`);
  const mine = (current = { socket, topic: `work:${link.workKey}`, joinRef: '', replies: new Map() });
  /** @param {string} [trouble] */
  const lost = async (trouble) => {
    if (signal.aborted) return;
    attempt.abort();
    const retry = (attempt = new AbortController());
    const timer = setTimeout(connect, retryMs * (0.5 + Math.random() / 2));
    retry.signal.onabort = () => clearTimeout(timer);
    retryMs = Math.min(retryMs * 2, RETRY_MS.most);
    if (link.state === 'joined') report('connecting');
    trouble ??= (await enquiry).trouble ?? `Cannot reach ${new URL(base).host}. Is “usher serve” running?`;
    if (!retry.signal.aborted) report('trouble', trouble);
  };

  // A long result may still be on its way out, with the heartbeat queued behind it.
  let [heard, unsent] = [true, 0];
  const beat = setInterval(() => {
    if (!heard && socket.bufferedAmount >= unsent) return void lost();
    [heard, unsent] = [false, socket.bufferedAmount];
    void request('heartbeat', {}, 'phoenix').then(() => link.state === 'joined' && link.onAlive());
  }, BEAT_MS);
  signal.onabort = () => {
    clearInterval(beat);
    socket.close();
    current = null;
    for (const resolve of mine.replies.values()) resolve({ status: 'offline' });
  };

  socket.addEventListener('close', () => lost(), { signal });
  socket.addEventListener('open', async () => {
    let reply = await join(name || 'chrome');
    // usher's refusal says whose token it is, so the name may be left out.
    if (!name && reply.response?.name) reply = await join(reply.response.name);
    if (reply.status !== 'ok') return lost(`The bus refuses to let ${link.name} join: ${reply.response?.message ?? reply.response?.reason}`);
    retryMs = RETRY_MS.least;
    report('joined');
    link.onAlive();
  }, { signal });
  socket.addEventListener('message', ({ data }) => {
    heard = true;
    const [, ref, topic, event, payload] = JSON.parse(data);
    if (event === 'phx_reply') {
      mine.replies.get(ref)?.(payload);
      mine.replies.delete(ref);
    } else if (topic === mine.topic) {
      if (event === 'phx_error' || event === 'phx_close') void lost();
      else link.onEvent(event, payload ?? {});
    }
  }, { signal });
}
