// The HUD's log and chat for the tab that this frame is in.
import { ask, byId, make } from './common.js';

const chat = /** @type {HTMLFormElement} */ (byId('chat'));
byId('pause').onclick = () => ask('pause');
byId('hide').onclick = () => ask('hide');
chat.onsubmit = (event) => {
  event.preventDefault();
  if (chat.text.value.trim()) void ask('tell', { text: chat.text.value.trim() });
  chat.reset();
};

const key = `log ${(await chrome.tabs.getCurrent())?.id}`;
let drawn = '';

async function draw() {
  /** @type {Record<string, import('../worker/hud.js').Line[]>} */
  const { [key]: lines = [] } = await chrome.storage.session.get(key);
  /** @type {{choices?: {paused: boolean}}} */
  const { choices } = await chrome.storage.local.get('choices');
  byId('state').textContent = choices?.paused ? 'Paused; resume in the toolbar' : 'An agent is here';
  byId('pause').hidden = Boolean(choices?.paused);
  if (drawn === JSON.stringify(lines)) return;
  drawn = JSON.stringify(lines);
  byId('log').replaceChildren(...lines.map(({ kind, text }) => make('p', { className: kind, dir: 'auto' }, text)));
  byId('log').scrollTop = byId('log').scrollHeight;
}

chrome.storage.onChanged.addListener((changes) => void ((key in changes || 'choices' in changes) && draw()));
await draw();
