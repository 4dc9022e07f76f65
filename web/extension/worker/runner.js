// A task's life: taken once, run, and answered, however often the connection or this worker is lost on the way.
import { choices } from './consent.js';
import * as ledger from './ledger.js';
import { link, push } from './link.js';
import { parse } from './markers.js';
import { settings } from './settings.js';
import { changed, Failure, MAX_OUTPUT, messageOf } from './task.js';

/** @typedef {import('./ledger.js').Entry} Entry */

const MASTER = 'http@controller';
const FEED_LENGTH = 30;

/** The newest tasks, oldest first. @type {Entry[]} */
export const feed = [];
/** @type {Map<Entry, AbortController>} */
export const running = new Map();
/** Results that the bus has not confirmed, and whether each is on its way. @type {Map<Entry, boolean>} */
const outbox = new Map();

/** Picks up where the last worker stopped. A task that it had begun is reported, and never run again. */
export async function recover() {
  for (const entry of await ledger.atStage('unsent')) outbox.set(entry, false);
  const interrupted = new Failure('interrupted', 'the browser stopped while this task ran; it may have taken effect');
  for (const entry of await ledger.atStage('running')) await finish(entry, failed(interrupted));
  feed.push(...(await ledger.newest(FEED_LENGTH)).filter((entry) => entry.summary));
}

/** @param {Entry} entry */
async function send(entry) {
  if (outbox.get(entry) !== false || entry.bus !== settings.connection.bus) return;
  outbox.set(entry, true);
  const { status, response } = await push('task.result', entry.result);
  if (status === 'offline' || response?.reason === 'unavailable') return void outbox.set(entry, false);
  outbox.delete(entry);
  await ledger.save(Object.assign(entry, { stage: 'sent', result: {} }));
}

/** Sends what is waiting, and asks after running tasks, whose cancellation may have been missed. */
export function catchUp() {
  for (const entry of outbox.keys()) void send(entry);
  for (const entry of running.keys()) void acknowledge(entry.result);
}

/** @param {Record<string, unknown>} address */
async function acknowledge(address) {
  if ((await push('task.ack', address)).response?.cancelled) cancel(address.task_id);
}

/** @param {Entry} entry @param {{status: string, reason?: string, [field: string]: unknown}} outcome */
function finish(entry, outcome) {
  Object.assign(entry.result, outcome);
  Object.assign(entry, { stage: 'unsent', status: outcome.status, reason: outcome.reason, ms: Date.now() - entry.at });
  outbox.set(entry, false);
  void send(entry);
  changed();
  return ledger.save(entry);
}

/** @param {string} output */
function capped(output, more = 0) {
  more += Math.max(0, output.length - MAX_OUTPUT);
  const kept = output.slice(0, MAX_OUTPUT).toWellFormed();
  return more ? { output: `${kept}\n…[truncated, ${more === Infinity ? 'many' : more} more characters]`, truncated: true } : { output: kept };
}

/** @param {unknown} error */
function failed(error) {
  const reason = error instanceof Failure ? error.reason : 'act_error';
  const ending = reason === 'cancelled' ? { status: 'cancelled', exit_code: -1 } : { status: 'failed', exit_code: 1 };
  return { ...ending, reason, ...capped(`Error: ${messageOf(error)}`) };
}

const cancellation = () => new Failure('cancelled', 'the master cancelled the task');
const pause = () => new Failure('paused', 'the person has paused this browser');

/** @param {unknown} id */
export function cancel(id) {
  for (const [entry, stop] of running) if (entry.result.task_id === id) stop.abort(cancellation());
}

export function stopAll() {
  for (const stop of running.values()) stop.abort(pause());
}

/** @param {Record<string, unknown>} result @param {string} key @param {string} summary @returns {Entry} */
const newEntry = (result, key, summary) => ({ key, at: Date.now(), bus: settings.connection.bus, stage: 'running', result, summary, status: 'running' });

/** Handles `task.assign`. A bus may send every task to every member. @param {Record<string, any>} assigned */
export async function take({ task_id: id, to, from, instructions, created_at: createdAt }) {
  if (id == null || (to && to !== link.name && to !== 'broadcast')) return;
  const text = typeof instructions === 'string' ? instructions.trim() : '';
  const { run, ...parsed } = parse(text);
  // An id may be used again for a new task, which differs in its text or its time.
  const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(JSON.stringify([id, createdAt, text])));
  const key = btoa(String.fromCharCode(...new Uint8Array(digest)));
  const address = { task_id: id, to: from || MASTER, backend: 'usher' };
  const entry = newEntry({ ...address }, key, parsed.summary);
  const fresh = await ledger.claim(entry);
  void acknowledge(address);
  if (!fresh) return;

  const stop = new AbortController();
  running.set(entry, stop);
  feed.splice(0, feed.push(entry) - FEED_LENGTH);
  changed();
  /** @param {string} message */
  const progress = (message) => void push('task.progress', { ...address, status: 'running', message });
  let outcome;
  try {
    if (choices.paused) throw pause();
    const answer = await run({ ...parsed, key, signal: stop.signal, once: new Set(), progress });
    stop.signal.throwIfAborted();
    const { output, more, image } = typeof answer === 'string' ? { output: answer } : answer;
    outcome = { status: 'done', exit_code: 0, image, ...capped(output, more) };
  } catch (error) {
    outcome = failed(stop.signal.reason ?? error);
  }
  running.delete(entry);
  await finish(entry, outcome);
}

let lastSeq = 0;

/** Sends the master a line that the person typed, as a result of this node's inbox. @param {string} text @param {string} url */
export function tell(text, url) {
  const seq = (lastSeq = Math.max(lastSeq + 1, Date.now()));
  const line = { task_id: `hud-inbox-${link.name}`, to: MASTER, backend: 'webclaw-hud', exit_code: 0, output: JSON.stringify({ text, url, seq }) };
  return finish(newEntry(line, `line ${seq}`, ''), { status: 'done' });
}
