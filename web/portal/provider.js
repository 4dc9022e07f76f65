// Trips to the OpenID provider. The tab that starts one holds its sealed flow, so no other browser can finish it.
import { ask, keepToken } from './server.js';

const CHANNEL = 'usher provider';

/**
 * Leaves for the provider, to sign in.
 * @param {string} address
 * @param {string} flow
 */
export function depart(address, flow) {
  sessionStorage.setItem('trip', JSON.stringify({ flow, from: location.pathname + location.search }));
  location.assign(address);
}

/**
 * @param {string} path
 * @param {Record<string, string>} fields
 * @returns {Promise<Record<string, string>>}
 */
async function post(path, fields) {
  const response = await ask(path, new URLSearchParams(fields));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Takes the provider's answer, if this page was opened with one. It fails with what to tell the person. */
export async function arrive() {
  if (location.pathname !== '/oidc/callback') return;
  const answer = location.search;
  const { flow, from = '/' } = JSON.parse(sessionStorage.getItem('trip') ?? '{}');
  sessionStorage.removeItem('trip');
  history.replaceState(null, '', location.origin + from);
  if (flow) return keepToken((await post('/oidc/finish', { flow, answer })).token);
  new BroadcastChannel(CHANNEL).postMessage(answer); // to the tab whose form waits for a step-up
  close();
}

/**
 * Points a link at the provider, and gives a step-up token once the person has been there in another tab.
 * @param {HTMLAnchorElement} link
 * @param {string} purpose
 * @param {AbortSignal} signal
 */
export async function stepUp(link, purpose, signal) {
  const { address, flow } = await post('/oidc/step-up/start', { purpose });
  signal.throwIfAborted();
  Object.assign(link, { href: address, hidden: false });
  const state = new URL(address).searchParams.get('state');
  const channel = new BroadcastChannel(CHANNEL);
  signal.addEventListener('abort', () => channel.close());
  const answer = await new Promise((resolve) => {
    channel.onmessage = ({ data }) => new URLSearchParams(data).get('state') === state && resolve(data);
  });
  return (await post('/oidc/step-up/finish', { flow, answer })).token;
}
