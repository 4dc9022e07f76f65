// Draws the worker's view, and sends it what the person decides.
import { ask, byId, make } from './common.js';

/** @typedef {ReturnType<typeof import('../worker/view.js').view>} View */

const STATES = { unset: 'Not set up', connecting: 'Connecting…', joined: 'Connected', trouble: 'Not connected' };
/** @type {Record<string, string>} */
const MARKS = { done: '✓', failed: '✕', cancelled: '–', running: '●', waiting: '●', allow: '✓', deny: '✕' };
/** A question that has just appeared or moved takes no answer, since the click was meant for what was there. */
const STEADY_MS = 400;

const tabs = /** @type {HTMLElement[]} */ ([...byId('tabs').children]);
const connection = /** @type {HTMLFormElement} */ (byId('connection'));
const add = /** @type {HTMLFormElement} */ (byId('add'));
/** @type {View | null} */
let shown = null;
let movedAt = 0;

/** @param {HTMLElement} chosen */
function select(chosen) {
  for (const tab of tabs) {
    Object.assign(tab, { ariaSelected: String(tab === chosen), tabIndex: tab === chosen ? 0 : -1 });
    byId(tab.id.slice('tab-'.length)).hidden = tab !== chosen;
  }
}

/** @param {string} kind @param {string} ariaLabel */
const mark = (kind, ariaLabel) => make('span', { className: `mark ${kind}`, role: 'img', ariaLabel }, MARKS[kind]);

/** @param {string} summary */
function describe(summary) {
  const [, marker = '', rest] = /^([A-Z?]+(?: |$))?(.*)$/s.exec(summary) ?? [];
  return [make('span', { className: 'marker' }, marker), make('bdi', {}, rest)];
}

/** @param {View['questions'][number]} question */
function questionCard({ site, tasks }) {
  /** @param {string} choice @param {string} label @param {string} className */
  const button = (choice, label, className = '') => make('button', {
    id: `${choice} ${site}`,
    className,
    onclick: () => performance.now() - movedAt > STEADY_MS && ask('answer', { site, choice, shown: tasks.map(({ key }) => key) }),
  }, label);
  const name = site.replace(/^https:\/\//, '');
  return make('section', { className: 'question', ariaLabel: `Request for ${name}` },
    make('h2', {}, `Let agents use ${name}?`),
    make('p', { className: 'quiet' }, 'They can read and do there whatever you can.'),
    ...tasks.slice(0, 3).map(({ summary }) => make('p', { className: 'clip', title: summary }, ...describe(summary))),
    make('p', { className: 'quiet', hidden: tasks.length <= 3 }, `and ${tasks.length - 3} more`),
    make('div', { className: 'row' }, button('always', 'Allow site', 'primary'), button('once', 'Just once'), button('deny', 'Deny'), button('block', 'Block site', 'plain')));
}

/** @param {View['feed'][number]} task */
function taskRow({ summary, status, reason, at, ms }) {
  const time = new Date(at).toLocaleTimeString([], { timeStyle: 'short' });
  const aside = { waiting: 'waits for you', running: 'running', done: time }[status] ?? (reason ?? status).replaceAll('_', ' ');
  return make('li', { className: 'row', title: `${summary}\n${time}${ms === undefined ? '' : `, ${ms} ms`}` },
    mark(status, status), make('span', { className: 'grow clip' }, ...describe(summary)), make('span', { className: 'aside' }, aside));
}

/** @param {View['sites'][number]} site */
function siteRow({ list, text, preset }) {
  const remove = () => ask('site', { site: text, list: '' }).then(() => add.site.focus());
  return make('li', { className: 'row' },
    mark(list, list === 'allow' ? 'allowed' : 'blocked'),
    make('span', { className: 'grow clip', title: text }, text),
    preset ? make('span', { className: 'aside' }, 'from config') : make('button', { id: `remove ${text}`, className: 'plain', ariaLabel: `Remove ${text}`, onclick: remove }, 'Remove'));
}

/** Redraws a list only if it has changed, and keeps the focus. @template {'questions' | 'feed' | 'sites'} K @param {View} view @param {K} key @param {string} id @param {(item: View[K][number]) => Node} row */
function drawList(view, key, id, row) {
  if (JSON.stringify(view[key]) === JSON.stringify(shown?.[key])) return;
  const focused = document.activeElement?.id;
  byId(id).replaceChildren(...view[key].map(row));
  if (focused) document.getElementById(focused)?.focus();
}

/** @param {View} view */
function draw(view) {
  const { link, paused } = view;
  Object.assign(byId('state'), { textContent: paused ? 'Paused' : STATES[link.state], className: paused ? '' : link.state });
  byId('detail').textContent = paused ? 'Every task is refused' : link.state === 'joined' ? `as ${link.name} on ${link.workKey}` : view.connection.bus || 'Lend this browser to your agents';
  Object.assign(byId('pause'), { textContent: paused ? 'Resume' : 'Pause', className: paused ? 'primary' : '', hidden: link.state === 'unset' && !paused });
  Object.assign(byId('trouble'), { textContent: link.trouble, hidden: !link.trouble });

  if (shown && shown.questions.some(({ site }, i) => site !== view.questions[i]?.site) || view.questions.length !== (shown ?? view).questions.length) movedAt = performance.now();
  drawList(view, 'questions', 'questions', questionCard);
  drawList(view, 'feed', 'feed', taskRow);
  drawList(view, 'sites', 'site-list', siteRow);
  byId('no-tasks').hidden = view.feed.length > 0;
  byId('no-sites').hidden = view.auto || view.sites.length > 0;
  byId('auto').hidden = !view.auto;

  for (const [name, saved] of Object.entries(view.saved)) connection[name].placeholder = saved ? 'Saved' : '';
  if (!shown) {
    for (const [name, value] of Object.entries(view.connection)) Object.assign(connection.elements.namedItem(name) ?? {}, { value });
    select(byId(link.state === 'unset' ? 'tab-setup' : 'tab-tasks'));
  }
  shown = view;
}

function listen() {
  const port = chrome.runtime.connect();
  port.onMessage.addListener(draw);
  port.onDisconnect.addListener(() => setTimeout(listen, 200));
}
listen();

byId('pause').onclick = () => ask('pause', { paused: !shown?.paused });
for (const [i, tab] of tabs.entries()) {
  tab.onclick = () => select(tab);
  tab.onkeydown = ({ key }) => {
    const to = { ArrowRight: (i + 1) % tabs.length, ArrowLeft: i - 1, Home: 0, End: -1 }[key];
    const next = to === undefined ? undefined : tabs.at(to);
    if (next) select(next);
    next?.focus();
  };
}

add.onsubmit = async (event) => {
  event.preventDefault();
  const { error = '' } = await ask('site', { site: add.site.value, list: event.submitter?.getAttribute('value') });
  byId('add-error').textContent = error;
  if (!error) add.reset();
};

connection.onsubmit = async (event) => {
  event.preventDefault();
  const { error = '' } = await ask('connect', Object.fromEntries(new FormData(connection)));
  byId('connection-error').textContent = error;
  if (!error) connection.secret.value = connection.brainToken.value = '';
};
