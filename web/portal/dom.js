// Small helpers for the document.

/** @param {string} id of an element that the shell always has */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

let noticeTimer = 0;

/** Shows a line for a few seconds. @param {string} text */
export function notify(text) {
  byId('notice').textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byId('notice').replaceChildren(), 5000);
}

const timeFormat = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' });

/** Parses the server's HTML, and writes its times in the reader's zone. @param {string} html */
export function parse(html) {
  const template = document.createElement('template');
  template.innerHTML = html;
  for (const time of template.content.querySelectorAll('time')) time.textContent = timeFormat.format(new Date(time.dateTime));
  return /** @type {HTMLElement} */ (template.content.firstElementChild);
}

/** @param {Node} node */
const keyOf = (node) => node.nodeName + (node instanceof Element ? `#${node.getAttribute('id') ?? ''}` : '');

/**
 * Makes old look like fresh while keeping its nodes, and so the focus, the selection
 * and what has been typed. A live view and a form's error are left as they are.
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute('data-view')) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== 'aria-busy') old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const unused = [...old.childNodes].filter((node) => !(node instanceof Element && node.matches('.error')));
  const wanted = [...fresh.childNodes].map((child) => {
    const at = unused.findIndex((node) => keyOf(node) === keyOf(child));
    if (at < 0) return child;
    const [kept] = unused.splice(at, 1);
    morph(kept, child);
    return kept;
  });
  for (const node of unused) node.remove();
  // Moving an element would take the focus from it, so what is before it moves instead.
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next || (node.parentNode === old && node.contains(document.activeElement))) next = node.nextSibling;
    else old.insertBefore(node, next);
  }
}
