// The portal's script: it takes over links and forms, since only a script can send the visit's token.
import { byId, notify } from './dom.js';
import { complain, submit } from './forms.js';
import { go, load, refresh } from './pages.js';
import { arrive } from './provider.js';
import { ask } from './server.js';

/** @param {HTMLAnchorElement} link */
async function download(link) {
  try {
    const response = await ask(link.href);
    if (!response.ok) throw new Error(response.statusText);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement('a'), { href, download: link.download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch {
    notify('The export did not finish. Try again.');
  }
}

/** @param {HTMLElement} source */
async function copy(source) {
  try {
    await navigator.clipboard.writeText(source.textContent);
    notify('Copied.');
  } catch { // Plain http to another machine has no clipboard.
    getSelection()?.selectAllChildren(source);
    notify('Selected. Copy it with your keyboard.');
  }
}

document.addEventListener('click', (event) => {
  const control = event.target instanceof Element && event.target.closest('a[href^="/"], [data-copy]');
  if (!(control instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!(control instanceof HTMLAnchorElement)) copy(byId(control.dataset.copy ?? ''));
  else if (control.download) download(control);
  else go(control.pathname + control.search);
});

document.addEventListener('submit', (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.closest('dialog')) return;
  event.preventDefault();
  submit(form, event.submitter);
});

document.addEventListener('change', ({ target }) => {
  if (target === document.getElementById('follow')) refresh();
  else if (target instanceof HTMLSelectElement && target.form?.role === 'search') target.form.requestSubmit();
});

document.addEventListener('visibilitychange', refresh);
addEventListener('popstate', () => location.hash || load());
addEventListener('storage', () => byId('top').hidden && load()); // another tab has signed in
arrive().then(() => load(), async (error) => {
  await load();
  const form = byId('main').querySelector('form');
  if (form) complain(form, error.message);
});
