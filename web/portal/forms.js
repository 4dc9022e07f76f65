// Sending forms. The server answers with where to go, with a page, or with what is wrong.
import { byId, notify, parse } from './dom.js';
import { go, load, show } from './pages.js';
import { depart, stepUp } from './provider.js';
import { ask, keepToken } from './server.js';

/** A passphrase is held for the form that it was given for, so that a slip or a preview does not ask twice. @type {WeakMap<HTMLFormElement, string>} */
const confirmed = new WeakMap();
/** And the one just chosen is held for the ten minutes of the first run. */
let chosen = '';

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
export async function submit(form, button) {
  const path = form.getAttribute('action') ?? '';
  const fields = new FormData(form, button);
  if (form.getAttribute('method') !== 'post') return go(`${path}?${encode(fields, true)}`);
  if (form.ariaBusy || (form.dataset.sure && !confirm(form.dataset.sure))) return;
  form.querySelector('.error')?.remove();
  form.ariaBusy = 'true';
  try {
    const response = await send(form, path, fields);
    if (response?.ok && path === '/setup') {
      chosen = String(fields.get('passphrase'));
      setTimeout(() => (chosen = ''), 10 * 60_000);
    }
    if (response) await take(form, response);
  } catch {
    complain(form, 'The server did not answer. Check that it is running, and try again.');
  } finally {
    form.ariaBusy = null;
  }
}

/**
 * @param {FormData} fields
 * @param {boolean} [filledOnly]
 */
const encode = (fields, filledOnly) =>
  new URLSearchParams([...fields].filter(([, value]) => value || !filledOnly).map(([name, value]) => [name, String(value)]));

/**
 * Sends a form, with the passphrase if the server asks for it. It gives nothing if the person then cancels.
 * @param {HTMLFormElement} form
 * @param {string} path
 * @param {FormData} fields
 */
async function send(form, path, fields) {
  for (let passphrase = confirmed.get(form) ?? (form.closest('[data-first-run]') ? chosen : ''); ;) {
    if (passphrase) fields.set('passphrase', passphrase);
    const response = await ask(path, form.hasAttribute('enctype') ? fields : encode(fields));
    if (response.status !== 428) {
      if (passphrase && !form.closest('[data-live]') && response.status !== 429) confirmed.set(form, passphrase);
      return response;
    }
    const ways = response.headers.get('Usher-Confirm')?.split(' ');
    const proof = await askProof(form.dataset.why ?? 'This changes where a secret may go.', (await response.text()).trim(), path, ways);
    if (!proof.passphrase && !proof.token) return undefined;
    passphrase = proof.passphrase;
    fields.delete('passphrase');
    if (proof.token) fields.set('step_up', proof.token);
  }
}

/**
 * @param {string} why
 * @param {string} problem
 * @param {string} path of the form
 * @param {string[]} [ways] that a named person has: password, provider
 * @returns {Promise<{passphrase: string, token: string}>}
 */
function askProof(why, problem, path, ways) {
  const dialog = /** @type {HTMLDialogElement} */ (byId('confirm'));
  const input = /** @type {HTMLInputElement} */ (dialog.querySelector('input'));
  const link = /** @type {HTMLAnchorElement} */ (byId('confirm-provider'));
  const tell = (/** @type {string} */ text) => dialog.querySelector('.error')?.replaceChildren(text);
  const typed = !ways || ways.includes('password');
  byId('confirm-why').textContent = why;
  byId('confirm-typed').firstElementChild?.replaceChildren(ways ? 'Your password' : 'Vault passphrase');
  for (const part of dialog.querySelectorAll('#confirm-typed, .primary')) part.toggleAttribute('hidden', !typed);
  link.hidden = true;
  tell(problem);
  dialog.returnValue = '';
  dialog.showModal();
  const asking = new AbortController();
  let token = '';
  if (ways?.includes('provider')) {
    stepUp(link, path, asking.signal).then((given) => {
      token = given;
      if (!asking.signal.aborted) dialog.close();
    }, (error) => tell(error.message));
  }
  return new Promise((resolve) => {
    dialog.onclose = () => {
      asking.abort();
      resolve({ passphrase: dialog.returnValue === 'yes' ? input.value : '', token });
      input.value = '';
    };
  });
}

/**
 * @param {HTMLFormElement} form
 * @param {Response} response
 */
async function take(form, response) {
  if (response.status === 401) return load();
  const text = await response.text();
  if (!response.ok) return complain(form, text);
  if (response.headers.get('Content-Type')?.startsWith('text/html')) {
    if (form.dataset.into) return byId(form.dataset.into).replaceChildren(parse(text));
    chosen = '';
    return show(parse(text));
  }
  /** @type {{token?: string, page?: string, notice?: string, address?: string, flow?: string}} */
  const { token, page, notice, address, flow } = JSON.parse(text);
  if (address && flow) return depart(address, flow);
  if (token) keepToken(token);
  if (notice) notify(notice);
  form.reset();
  return page ? go(page) : load(true);
}

/**
 * @param {HTMLFormElement} form
 * @param {string} text
 */
export function complain(form, text) {
  const line = parse('<p class="error" role="alert"></p>');
  line.textContent = text;
  form.append(line);
  line.scrollIntoView({ block: 'nearest' });
}
