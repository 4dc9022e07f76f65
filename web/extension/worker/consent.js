// What the person lets tasks do. Every read, action and request passes through `permit`.
import { allows, covers, parseRule, siteOf } from './rules.js';
import { settings } from './settings.js';
import { changed, Failure, within } from './task.js';

/** @typedef {import('./task.js').Task} Task */
/** @typedef {'always' | 'once' | 'deny' | 'block'} Choice */

const ANSWER_MS = 120_000;

/** What the person chose in the popup. */
export const choices = { paused: false, allow: /** @type {string[]} */ ([]), deny: /** @type {string[]} */ ([]) };
/** Tasks that wait for an answer. @type {Set<{site: string, task: Task, answer: (choice: Choice) => void}>} */
export const questions = new Set();
/** Sites seen to be usher's portal since the browser started. @type {Set<string>} */
const portals = new Set();

export async function loadConsent() {
  const [local, session] = await Promise.all([chrome.storage.local.get('choices'), chrome.storage.session.getKeys()]);
  Object.assign(choices, local.choices);
  for (const key of session) if (key.startsWith('portal ')) portals.add(key.slice('portal '.length));
}

/** Puts the whole site out of bounds: a script on any of its pages could open the portal's. @param {string} url */
export function markPortal(url) {
  const site = siteOf(url);
  if (portals.has(site)) return;
  portals.add(site);
  void chrome.storage.session.set({ [`portal ${site}`]: true });
}

/** @param {Response} response */
export function notePortal(response) {
  if (response.headers.has('X-Usher-Portal')) markPortal(response.url);
}

/** Why a site is refused without asking, or ''. @param {string} site */
function refusal(site) {
  if (!site) return 'only http and https pages can be used';
  if (portals.has(site)) return "usher's portal is never a target";
  return [...settings.preset.deny, ...choices.deny.map(parseRule)].some((rule) => covers(rule, site)) ? 'the person has blocked this site' : '';
}

/** Whether the site may be used with no question. @param {string} url @param {Task} [task] */
export function permitted(url, task) {
  const site = siteOf(url);
  if (choices.paused || refusal(site)) return false;
  return settings.preset.auto || task?.once.has(site) || [...settings.preset.allow, ...choices.allow.map(parseRule)].some((rule) => allows(rule, site));
}

/**
 * Returns once the task may use the URL's site, asking the person if need be.
 * A refusal does not name the site, which may be one that the person merely has open.
 * @param {Task} task
 * @param {string} url
 */
export async function permit(task, url) {
  task.signal.throwIfAborted();
  const site = siteOf(url);
  if (refusal(site)) throw new Failure('policy_denied', refusal(site));
  if (permitted(site, task)) return;
  const { promise, resolve } = /** @type {PromiseWithResolvers<Choice>} */ (Promise.withResolvers());
  const question = { site, task, answer: resolve };
  questions.add(question);
  changed();
  task.progress('waiting for the person to allow the site');
  const choice = await within(task, ANSWER_MS, promise).finally(() => {
    questions.delete(question);
    changed();
  });
  if (!choice) throw new Failure('approval_timeout', 'nobody allowed this site in the extension within two minutes');
  if (choice === 'once') task.once.add(site);
  if (!permitted(site, task)) throw new Failure('approval_denied', 'the person did not allow this site');
}

/** Changes the person's choices, and settles the questions that they now answer. @param {Partial<typeof choices>} change */
export async function choose(change) {
  Object.assign(choices, change);
  for (const { site, answer } of questions) if (refusal(site) || permitted(site)) answer('always');
  changed();
  await chrome.storage.local.set({ choices });
}

/** Moves a site to one of the person's lists, or to neither. @param {string} entry @param {'allow' | 'deny' | ''} list */
export function setSite(entry, list) {
  const { text } = parseRule(entry);
  const lists = { allow: choices.allow.filter((t) => t !== text), deny: choices.deny.filter((t) => t !== text) };
  if (list) lists[list].push(text);
  return choose(lists);
}

/** `once` and `deny` cover only the tasks that the person was shown. @param {string} site @param {Choice} choice @param {string[]} shown */
export async function answer(site, choice, shown) {
  if (choice === 'always' || choice === 'block') return setSite(site, choice === 'always' ? 'allow' : 'deny');
  for (const question of questions) if (question.site === site && shown.includes(question.task.key)) question.answer(choice);
}
