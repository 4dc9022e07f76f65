// Puts values in form fields and checks that the page kept them. It needs act.js and what that needs.
// Each function makes one try and returns its result or a failure, `{reason, text}`. A secret field's value is never echoed.
var usherFields = (() => {
  /** @typedef {{reason: string, text: string}} Failure */
  const { failure } = usherAct;
  const { describe } = usherRoles;

  /** Inputs that are picked from and not typed in. */
  const PICKED = /^(color|date|time|datetime-local|month|week|range)$/;
  const UNTYPED = /^(checkbox|radio|file|submit|button|reset|image|hidden)$/;

  /** The field that `focus` or `select` last chose. @type {Element | null} */
  let current = null;

  /** The enabled control that target names, itself or through its label. @param {string} target @param {boolean} [first] */
  function control(target, first) {
    const found = usherRefs.find(target, first);
    if (!(found instanceof Element)) return found;
    const el = (found instanceof HTMLLabelElement && found.control) || found;
    return usherRoles.disabled(el) ? failure('disabled', el, 'is disabled') : el;
  }

  /** @param {Element} el */
  function announce(el) {
    el.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
    el.dispatchEvent(new Event('change', { bubbles: true }));
  }

  /** @param {Element} el @returns {el is HTMLElement} */
  function editable(el) {
    if (el instanceof HTMLInputElement) return !UNTYPED.test(el.type);
    return el instanceof HTMLTextAreaElement || (el instanceof HTMLElement && el.isContentEditable);
  }

  /**
   * Focuses a field and selects what it holds, so that typing replaces it. A date, colour or range cannot be typed in:
   * it gets the text at once, and `typed` says so.
   * @param {string} target
   * @param {string} text
   * @param {boolean} [first]
   * @returns {{what: string, typed: boolean} | Failure}
   */
  function focus(target, text, first) {
    const found = control(target, first);
    if (!(found instanceof Element)) return found;
    const inner = editable(found) ? [found] : usherDom.all('input,textarea,[contenteditable]', found).filter((el) => editable(el) && usherDom.drawn(el));
    const el = /** @type {HTMLElement} */ (inner[0]);
    if (inner.length !== 1) return failure('not_editable', found, 'is not a text field');
    if (!usherDom.drawn(el)) return failure('not_visible', el, 'is not visible');
    if (el.matches('[readonly]')) return failure('disabled', el, 'is read-only');
    usherRoles.secret(el);
    el.focus();
    if (!usherDom.contains(el, usherDom.active()) && !usherDom.active()?.contains(el)) {
      const modal = usherDom.all(':modal')[0] ?? usherDom.active();
      return failure('covered', el, `cannot take the focus, which stays with ${modal ? describe(modal) : 'the page'}`);
    }
    current = el;
    if (el instanceof HTMLInputElement && PICKED.test(el.type)) {
      el.value = text;
      announce(el);
      return { what: describe(el), typed: true };
    }
    if (el instanceof HTMLInputElement || el instanceof HTMLTextAreaElement) el.select();
    else getSelection()?.selectAllChildren(el);
    return { what: describe(el), typed: false };
  }

  /** Whether the field that `focus` chose holds text, once the page has had its say. @param {string} text @returns {Promise<object | Failure>} */
  async function kept(text) {
    await usherAct.drain();
    const el = current;
    // A page that moves on at the last character has taken the value.
    if (!el?.isConnected) return {};
    const plain = el instanceof HTMLInputElement || el instanceof HTMLTextAreaElement;
    /** @param {string} s */
    const normal = (s) => (plain ? s.replace(/\r\n?/g, '\n') : s.replace(/[\s\u200b\ufeff]+/g, ' ').trim());
    const held = usherRoles.value(el);
    if (normal(held) === normal(text) || (el.matches('[type=color]') && held === text.toLowerCase())) return {};
    return failure('value_mismatch', el, usherRoles.secret(el) ? 'did not keep the value' : `holds ${JSON.stringify(held.slice(0, 500))}`);
  }

  /**
   * Chooses a select's options, by value or label. For any other control it returns `custom`: that one is operated by clicks.
   * @param {string} target
   * @param {string[]} values
   * @param {boolean} [first]
   * @returns {Promise<{what: string, custom?: boolean} | Failure>}
   */
  async function select(target, values, first) {
    const el = control(target, first);
    if (!(el instanceof Element)) return el;
    if (!(el instanceof HTMLSelectElement)) return { what: describe(el), custom: true };
    if (values.length !== 1 && !el.multiple) return failure('not_editable', el, 'takes exactly one option');
    const options = [...el.options];
    /** @type {HTMLOptionElement[]} */
    const wanted = [];
    for (const value of values) {
      const option = options.find((o) => o.label === value) ?? options.find((o) => o.value === value) ??
        options.find((o) => o.label.toLowerCase() === value.trim().toLowerCase());
      if (!option) return failure('no_match', el, `has no option ${JSON.stringify(value)}; it has ${options.slice(0, 300).map((o) => o.label).join('|')}`);
      if (option.matches(':disabled')) return failure('disabled', el, `has ${JSON.stringify(value)} disabled`);
      wanted.push(option);
    }
    el.focus();
    for (const option of options) option.selected = wanted.includes(option);
    announce(el);
    await usherAct.drain();
    if (el.isConnected && !wanted.every((o) => o.selected || !o.isConnected)) {
      return failure('value_mismatch', el, `holds ${JSON.stringify(usherRoles.value(el))}`);
    }
    return { what: describe(el) };
  }

  /** Whether a checkbox, radio button or switch is on. @param {string} target @returns {{what: string, checked: boolean} | Failure} */
  function checked(target) {
    const el = control(target);
    if (!(el instanceof Element)) return el;
    return { what: describe(el), checked: usherRoles.checked(el) };
  }

  /** The ref of the shown option with a label, in a list that the page draws itself. @param {string} label @returns {{ref: string} | Failure} */
  function option(label) {
    const wanted = label.trim().toLowerCase();
    const shown = usherDom.all('[role=option],[role^=menuitem],[role=treeitem],[role=listbox] li,[data-value]').filter(usherDom.visible);
    const el = shown.find((o) => usherDom.label(o).toLowerCase() === wanted) ?? shown.find((o) => usherDom.attr(o, 'data-value') === label);
    if (el) return { ref: usherRefs.refOf(el) };
    return { reason: 'no_match', text: `no option ${JSON.stringify(label)} is shown; there are: ${shown.slice(0, 100).map((o) => usherDom.label(o)).join('|') || 'none'}` };
  }

  /** How the target takes a value. @param {string} target @returns {{kind: 'check' | 'list' | 'text'} | Failure} */
  function kind(target) {
    const el = control(target);
    if (!(el instanceof Element)) return el;
    const role = usherRoles.role(el);
    if (/checkbox|radio|switch/.test(role)) return { kind: 'check' };
    return { kind: /combobox|listbox/.test(role) && !(editable(el) && !usherDom.matches(el, '[readonly]')) ? 'list' : 'text' };
  }

  return { control, focus, kept, select, checked, option, kind };
})();
