// Requests that the extension makes itself: [FETCH], with the person's cookies, and the call to the brain, without.
import { notePortal, permit } from './consent.js';
import { siteOf } from './rules.js';
import { settings } from './settings.js';
import { Failure, MAX_OUTPUT, messageOf, within } from './task.js';

/** @typedef {import('./task.js').Task} Task */

export const MAX_HOPS = 20;
const FETCH_MS = 120_000;
const BRAIN_MS = 600_000;

/** @param {string} text */
export function webURL(text) {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Failure('bad_args', 'give a whole http or https address, with no user name in it');
  }
  return url;
}

/** Where each request under way is redirected, by its fragment. @type {Map<string, (url: string) => void>} */
const redirects = new Map();

/** fetch hides a redirect's address, and webRequest tells it. @param {{url: string, redirectUrl: string}} details */
export const noteRedirect = ({ url, redirectUrl }) => redirects.get(new URL(url).hash)?.(redirectUrl);

/** Gets a URL with the person's cookies. Each hop is permitted before it is requested. @param {Task} task @param {URL} url @param {AbortSignal} signal */
export async function get(task, url, signal) {
  for (let hop = 0; hop <= MAX_HOPS; hop++) {
    await permit(task, url.href);
    const tag = (url.hash = `#${crypto.randomUUID()}`);
    /** @type {Promise<string>} */
    const next = new Promise((resolve) => redirects.set(tag, resolve));
    try {
      const response = await fetch(url, { credentials: 'include', redirect: 'manual', cache: 'no-store', signal });
      if (response.type !== 'opaqueredirect') {
        notePortal(response);
        await permit(task, url.href);
        return response;
      }
      const to = await within(task, 5000, next);
      if (!to || !siteOf(to)) throw new Error('it redirects to something other than a web address');
      url = new URL(to);
    } finally {
      redirects.delete(tag);
    }
  }
  throw new Error(`more than ${MAX_HOPS} redirects`);
}

/** The body, in the charset that it declares, read no further than a result can hold. @param {Response} response */
async function textOf(response) {
  const charset = /charset="?([\w-]+)/i.exec(response.headers.get('Content-Type') ?? '')?.[1];
  let decoder;
  try {
    decoder = new TextDecoderStream(charset);
  } catch {
    decoder = new TextDecoderStream();
  }
  const reader = response.body?.pipeThrough(decoder).getReader();
  let [output, more] = ['', 0];
  for (let part; (part = (await reader?.read())?.value) !== undefined; ) {
    if (output.length < MAX_OUTPUT) output += part;
    else if ((more += part.length) > 10 * MAX_OUTPUT) return { output, more: Infinity };
  }
  return { output, more };
}

/** Gives an error that has no reason of its own this one. @param {string} reason @param {unknown} error */
export const because = (reason, error) => (error instanceof Failure ? error : new Failure(reason, messageOf(error)));

/** @param {Task} task */
export async function fetchText(task) {
  const url = webURL(task.rest);
  await permit(task, url.href);
  const done = new AbortController();
  try {
    const response = await get(task, url, AbortSignal.any([task.signal, done.signal, AbortSignal.timeout(FETCH_MS)]));
    const body = await textOf(response);
    if (!response.ok) throw new Failure(`http_${response.status}`, `HTTP ${response.status} ${response.statusText}\n${body.output}`);
    return body;
  } catch (error) {
    throw because('fetch_error', error);
  } finally {
    done.abort();
  }
}

/** @param {Task} task */
export async function askBrain(task) {
  const { brainUrl, brainToken } = settings.connection;
  if (!task.rest) throw new Failure('bad_args', 'the task has no instructions');
  if (!brainUrl) throw new Failure('no_brain', 'the task starts with no marker, and this browser has no brain URL for free text');
  try {
    const response = await fetch(`${brainUrl.includes('://') ? '' : 'http://'}${brainUrl.replace(/\/+$/, '')}/brain/exec`, {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', ...(brainToken && { Authorization: `Bearer ${brainToken}` }) },
      body: JSON.stringify({ prompt: task.rest, mode: 'chat' }),
      credentials: 'omit',
      redirect: 'error',
      signal: AbortSignal.any([task.signal, AbortSignal.timeout(BRAIN_MS)]),
    });
    const { output: body } = await textOf(response);
    if (!response.ok) throw new Error(`the brain answered HTTP ${response.status}\n${body}`);
    const answer = JSON.parse(body);
    if (answer?.error && !answer.output) throw new Error(`the brain answered ${body}`);
    return typeof answer?.output === 'string' ? answer.output : body;
  } catch (error) {
    throw because('brain_error', error);
  }
}
