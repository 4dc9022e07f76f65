// Says what an element is to someone who operates the page: its role, its name and its state.
var usherRoles = (() => {
  const { attr, tag, matches } = usherDom;
  /** @param {string} names */
  const set = (names) => new Set(names.split(' '));

  /** Controls that are named by what they show. */
  const PRESSED = set('link button tab menuitem menuitemcheckbox menuitemradio option treeitem checkbox radio switch clickable draggable');
  /** Controls that hold a value. */
  const FIELDS = set('textbox searchbox spinbutton slider combobox listbox file color date time datetime-local month week');
  /** Parts of a page that are worth a line and an indent. */
  const GROUPS = set('banner navigation main contentinfo complementary search form dialog alertdialog alert menu tablist table grid tree radiogroup group region');

  const BY_TAG = new Map(Object.entries({
    button: 'button', summary: 'button', textarea: 'textbox', img: 'img', iframe: 'iframe', frame: 'iframe',
    nav: 'navigation', main: 'main', aside: 'complementary', search: 'search', form: 'form', dialog: 'dialog', fieldset: 'group',
    table: 'table', tr: 'row', td: 'cell', th: 'cell', li: 'listitem', progress: 'progressbar', meter: 'progressbar',
    h1: 'heading', h2: 'heading', h3: 'heading', h4: 'heading', h5: 'heading', h6: 'heading',
    canvas: 'canvas', video: 'video', audio: 'audio',
  }));
  const BY_INPUT_TYPE = new Map(Object.entries({
    submit: 'button', button: 'button', reset: 'button', image: 'button', search: 'searchbox', number: 'spinbutton', range: 'slider',
    text: 'textbox', email: 'textbox', password: 'textbox', tel: 'textbox', url: 'textbox',
  }));
  const ARIA = new Set([...PRESSED, ...FIELDS, ...GROUPS, ...set('heading img row cell gridcell columnheader rowheader listitem progressbar')]);

  /** Fields that have been password fields: "show password" changes the type, not the secret. @type {WeakSet<Element>} */
  const passwords = (Reflect.get(globalThis, 'usherPasswordFields') ?? new WeakSet());
  Reflect.set(globalThis, 'usherPasswordFields', passwords);

  /** The role, or '' for plain content. @param {Element} el @param {string} name its tag */
  function role(el, name = tag(el)) {
    const roles = attr(el, 'role');
    const given = roles && roles.toLowerCase().split(/\s+/).find((one) => ARIA.has(one));
    if (given) return given;
    if (el instanceof HTMLObjectElement && el.contentWindow) return 'iframe';
    if (name === 'a' || name === 'area') return el.hasAttribute('href') ? 'link' : '';
    if (name === 'section') return matches(el, '[aria-label],[aria-labelledby]') ? 'region' : '';
    if (el instanceof HTMLInputElement) return BY_INPUT_TYPE.get(el.type) ?? el.type;
    if (el instanceof HTMLSelectElement) return el.multiple ? 'listbox' : 'combobox';
    return BY_TAG.get(name) ?? '';
  }

  /** The role that handlers and styles give to an element that declares none. @param {Element} el @param {boolean} pointer */
  function impliedRole(el, pointer) {
    if (!matches(el, '[contenteditable],[draggable=true],[onclick],[ondblclick],[onmousedown],[tabindex]:not([tabindex^="-"])')) return pointer ? 'clickable' : '';
    if (el instanceof HTMLElement && el.isContentEditable) return 'textbox';
    if (attr(el, 'draggable') === 'true') return 'draggable';
    return pointer || matches(el, '[onclick],[ondblclick],[onmousedown],[tabindex]:not([tabindex^="-"])') ? 'clickable' : '';
  }

  /** Whether a group tells nothing: the main part is whatever is in no other, and a form with no field is just its button. @param {Element} el @param {string} role */
  const wrapper = (el, role) => role === 'main' || (role === 'form' && !matches(el, '[aria-label],[aria-labelledby],:has(input:not([type=hidden]),select,textarea)'));

  /** What the class or the symbol of a control's icon calls it, such as "trash". @param {Element} el */
  function icon(el) {
    const names = [el, ...Element.prototype.querySelectorAll.call(el, 'svg,i,span,use')].map((one) => `${attr(one, 'class')} ${attr(one, 'href')}`);
    return [...names.join(' ').matchAll(/\b(?:[a-z]*icon|fa|bi|mdi|lucide)-(?!(?:solid|regular|fw|sm|lg|btn|button|only)\b)([a-z][a-z-]+)/g)].at(-1)?.[1] ?? '';
  }

  /** A control with no name is told apart by what else it has. @param {Element} el */
  function hint(el) {
    const inner = Element.prototype.querySelector.call(el, '[aria-label],[title],svg>title');
    const fromInner = inner && (attr(inner, 'aria-label') || attr(inner, 'title') || inner.textContent);
    const href = attr(el, 'href');
    const own = (href.length > 1 ? href : '') || attr(el, 'name') || attr(el, 'id');
    return (attr(el, 'title') || fromInner || own || icon(el)).replace(/\s+/g, ' ').trim().slice(0, 80);
  }

  /** Whether the element's value must never be read back. @param {Element} el */
  function secret(el) {
    if (!(el instanceof HTMLInputElement)) return false;
    if (el.type === 'password' || /password/.test(el.autocomplete)) passwords.add(el);
    if (passwords.has(el)) return true;
    if (el.type !== 'text' || !el.value) return false;
    return /passw(or)?d|passphrase/i.test(`${el.name} ${el.id}`) || getComputedStyle(el).getPropertyValue('-webkit-text-security') !== 'none';
  }

  /** The image that an area of an image map lies on. @param {Element} el */
  function imageOf(el) {
    const map = el instanceof HTMLAreaElement && el.closest('map');
    return map ? [...document.images].find((image) => image.useMap === `#${map.name}` && usherDom.drawn(image)) : undefined;
  }

  /** @param {Element} el */
  const disabled = (el) => matches(el, ':disabled,[aria-disabled=true]');

  /** @param {Element} el */
  const checked = (el) => (el instanceof HTMLInputElement ? el.checked : attr(el, 'aria-checked') === 'true');

  /** What a field holds, as a person reads it. @param {Element} el @returns {string} */
  function value(el) {
    if (el instanceof HTMLSelectElement) return [...el.selectedOptions].map((o) => o.label).join(', ');
    if (el instanceof HTMLInputElement && el.type === 'file') return [...(el.files ?? [])].map((f) => f.name).join(', ');
    if (el instanceof HTMLInputElement || el instanceof HTMLTextAreaElement) return el.value;
    if (el instanceof HTMLElement && el.isContentEditable) return el.innerText.replace(/\n+$/, '');
    return attr(el, 'aria-valuetext') || attr(el, 'aria-valuenow');
  }

  /** @type {[word: string, css: string][]} */
  const STATES = [
    ['checked', ':checked,[aria-checked=true]'],
    ['mixed', '[type=checkbox]:indeterminate,[aria-checked=mixed]'],
    ['disabled', ':disabled,[aria-disabled=true]'],
    ['readonly', '[readonly],[aria-readonly=true]'],
    ['expanded', '[aria-expanded=true],details[open]>summary'],
    ['collapsed', '[aria-expanded=false],details:not([open])>summary'],
    ['selected', '[aria-selected=true]'],
    ['pressed', '[aria-pressed=true]'],
    ['current', '[aria-current]:not([aria-current=false])'],
    ['invalid', ':user-invalid,[aria-invalid=true]'],
  ];
  const ANY_STATE = STATES.map(([, css]) => css).join();

  /** The words for a control's state, each after a space. @param {Element} el */
  function states(el) {
    return matches(el, ANY_STATE) ? STATES.map(([word, css]) => (matches(el, css) ? ` ${word}` : '')).join('') : '';
  }

  /** A few words that tell which element is meant. @param {Element} el */
  function describe(el) {
    const id = attr(el, 'id');
    const [style] = attr(el, 'class').trim().split(/\s+/);
    const what = role(el) || `<${tag(el)}${id ? `#${id}` : style ? `.${style}` : ''}>`;
    const name = (usherDom.label(el) || (role(el) && hint(el))).slice(0, 80);
    return name ? `${what} ${JSON.stringify(name)}` : what;
  }

  return { PRESSED, FIELDS, GROUPS, role, impliedRole, wrapper, hint, imageOf, secret, disabled, checked, value, states, describe };
})();
