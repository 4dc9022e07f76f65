// Loading pages into the shell, and keeping them current. A page with data-live is
// loaded again after each change on the server, and every that many milliseconds.
import { byId, morph, parse } from './dom.js';
import { ask, listen } from './server.js';
import { syncView } from './view.js';

const main = byId('main');
const current = () => /** @type {HTMLElement | null} */ (main.firstElementChild);

/** The link from `usher portal` claims a new server with the code in its fragment. */
const setupCode = /^#([a-z2-7]{26})$/.exec(location.hash)?.[1];
if (setupCode) history.replaceState(null, '', location.pathname);

let loads = 0;
let loading = false;
let stale = false;
let timer = 0;
let waiting = 0;
/** @type {WebSocket | undefined} */
let changes;

/** Goes to a page. @param {string} address */
export function go(address) {
  if (address !== location.pathname + location.search) history.pushState(null, '', address);
  return load();
}

/** Loads the page at the present address. With update, it changes what is shown in place. */
export async function load(update = false) {
  const mine = ++loads;
  loading = true;
  stale = false;
  let status, text;
  try {
    const response = await ask(location.pathname + location.search);
    [status, text] = [response.status, await response.text()];
  } catch {
    // The line below says so.
  }
  if (mine !== loads) return;
  loading = false;
  byId('offline').hidden = text !== undefined;
  if (text === undefined) return schedule();
  byId('top').hidden = status === 401;
  if (status !== 401) follow();
  const page = status === 200 || status === 401 ? parse(text) : failure(text);
  const old = current();
  if (update && old && status === 200 && old.matches('[data-live]') && page.matches('[data-live]')) {
    morph(old, page);
    settle();
  } else {
    show(page);
  }
  if (stale) refresh();
}

/** @param {string} text */
function failure(text) {
  const page = parse('<div class="card empty"><h1>That page cannot be shown</h1><p></p><a href="/">Back to the overview</a></div>');
  page.children[1].textContent = text;
  return page;
}

/** Puts a page in the shell. @param {HTMLElement} page */
export function show(page) {
  loads++;
  loading = false;
  const code = page.querySelector('#setup-code');
  if (code instanceof HTMLElement && setupCode) {
    code.hidden = true;
    code.querySelector('input')?.setAttribute('value', setupCode);
  }
  main.replaceChildren(page);
  scrollTo(0, 0);
  const first = page.querySelector('[autofocus]');
  (first instanceof HTMLElement ? first : main).focus({ preventScroll: true });
  const section = `/${location.pathname.split('/')[1]}`;
  for (const link of byId('top').querySelectorAll('nav a')) {
    link.ariaCurrent = [link.getAttribute('href'), ...(link.getAttribute('data-also')?.split(' ') ?? [])].includes(section) ? 'page' : null;
  }
  settle();
}

function settle() {
  entitle();
  syncView(main.querySelector('[data-view]'));
  schedule();
}

function entitle() {
  document.title = `${waiting ? `(${waiting}) ` : ''}${main.querySelector('h1')?.textContent ?? ''} · usher`;
}

function schedule() {
  clearTimeout(timer);
  const every = Number(current()?.dataset.live);
  if (every) timer = setTimeout(refresh, every);
}

/** Brings a live page up to date, if anyone is looking. */
export function refresh() {
  if (loading) stale = true;
  else if (!document.hidden && current()?.matches('[data-live]:not(:has(#follow:not(:checked)))')) load(true);
}

function follow() {
  if (changes) return;
  changes = listen('/changes');
  changes.onmessage = (event) => {
    ({ waiting } = JSON.parse(event.data));
    byId('waiting').textContent = String(waiting);
    byId('waiting').hidden = !waiting;
    entitle();
    refresh();
  };
  changes.onclose = () => {
    waiting = 0;
    setTimeout(recover, 1000);
  };
}

/** Finds out whether the server or the visit has ended, without touching a form that is being filled in. */
async function recover() {
  const status = await ask('/approvals').then((response) => response.status, () => 0);
  byId('offline').hidden = status !== 0;
  if (!status) return void setTimeout(recover, 2000);
  changes = undefined;
  if (status !== 401) follow();
  else if (!byId('top').hidden) load();
}
