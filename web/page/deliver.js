// Puts values into a page. The checks and the insertion share one synchronous call, so
// nothing can change between them; usher has already judged the place that it names.
var usherDeliver = (() => {
  /**
   * @typedef {object} Place
   * @property {number[]} refs One field, or a box for each character.
   * @property {string} origin
   * @property {string[]} ancestors The origins of the frames above, the top one last.
   * @property {string[]} actions The origins to which the form may be sent.
   * @property {boolean} secure Whether a secure context is required.
   * @property {boolean} password Whether only a password field will do.
   * @property {number} deadline In milliseconds since the epoch.
   */

  /** Why el must not be written to, or ''. @param {HTMLElement} el @param {Place} place @param {boolean} leaving */
  function objection(el, place, leaving) {
    if (Date.now() > place.deadline) return 'timeout';
    if (leaving) return 'generation_stale';
    if (self.origin !== place.origin || (place.secure && !isSecureContext)) return 'frame_origin_mismatch';
    if ([...location.ancestorOrigins].join() !== place.ancestors.join()) return 'origin_not_allowed';
    if (!usherDom.closest(el, ':root') || el.ownerDocument !== document) return 'replaced';
    if (usherLook.actions(el).some((url) => !place.actions.includes(new URL(url).origin))) return 'form_action_not_allowed';
    if (place.password && !(el instanceof HTMLInputElement && el.type === 'password')) return 'not_password';
    if (usherDom.active() !== el) return 'unfocused';
    return '';
  }

  /** Sets what cannot be typed into; false if el is for text. @param {HTMLElement} el @param {string} value */
  function choose(el, value) {
    if (el instanceof HTMLSelectElement) {
      el.selectedIndex = [...el.options].findIndex((option) => option.value === value || option.label.trim() === value);
    } else if (el instanceof HTMLInputElement && /^(checkbox|radio)$/.test(el.type)) {
      if (el.checked === /^(false|no|off|0|)$/i.test(value)) el.click();
      return true;
    } else if (el instanceof HTMLInputElement && /^(date|month|week|time|datetime-local|range|color)$/.test(el.type)) {
      el.value = value;
    } else {
      return false;
    }
    for (const type of ['input', 'change']) el.dispatchEvent(new Event(type, { bubbles: true }));
    return true;
  }

  /**
   * @param {Place} place
   * @param {string} value
   * @param {boolean} secret
   * @returns {{refused?: string, kept?: boolean}}
   */
  function insert(place, value, secret) {
    const fields = place.refs.map(usherLook.element);
    if (!secret && choose(fields[0], value)) return { kept: true };
    const parts = fields.length > 1 ? [...value] : [value];
    if (parts.length !== fields.length) return { refused: 'wrong_length' };

    // A focus handler may start a navigation, which this event reports before it returns.
    let leaving = false;
    const watching = new AbortController();
    /** @param {Event} event */
    const onNavigate = (event) => (leaving ||= !Reflect.get(event, 'destination').sameDocument);
    Reflect.get(self, 'navigation').addEventListener('navigate', onNavigate, { signal: watching.signal });
    try {
      for (const [i, el] of fields.entries()) {
        el.focus();
        if (el instanceof HTMLInputElement || el instanceof HTMLTextAreaElement) el.select();
        else getSelection()?.selectAllChildren(el);
        const refused = objection(el, place, leaving);
        if (refused) return { refused };
        // The one way to type that gives a trusted event and needs no second call.
        if (!document.execCommand('insertText', false, parts[i])) return { refused: 'unfocused' };
        el.dispatchEvent(new KeyboardEvent('keyup', { bubbles: true, composed: true, key: 'Unidentified' }));
      }
    } finally {
      watching.abort();
    }
    return { kept: fields.every((el, i) => Reflect.get(el, 'value') === parts[i]) };
  }

  /**
   * Readies a control and says how to work it. A key needs no hit test, so no banner can be in its way.
   * @param {number} ref
   * @returns {'gone' | 'disabled' | 'Enter' | 'Space' | 'mouse'}
   */
  function aim(ref) {
    const el = usherLook.element(ref);
    if (!usherDom.closest(el, ':root')) return 'gone';
    // Leaving a field is what makes some forms validate it.
    el.focus();
    if (usherLook.disabled(el)) {
      usherChanges.arm(usherDom.roots());
      return 'disabled';
    }
    if (usherDom.active() !== el) return 'mouse';
    // A page that also sends its form on Enter would send it twice.
    if (usherDom.matches(el, 'button,summary,input:is([type=submit],[type=button],[type=image],[type=checkbox],[type=radio])')) return 'Space';
    if (!usherDom.matches(el, 'a[href]')) return 'mouse';
    for (const type of ['keydown', 'keypress', 'keyup']) addEventListener(type, (event) => event.stopImmediatePropagation(), { capture: true, once: true });
    return 'Enter';
  }

  /** Focuses the end of a field and returns its length. @param {number} ref */
  function caretToEnd(ref) {
    const el = /** @type {HTMLInputElement} */ (usherLook.element(ref));
    el.focus();
    getSelection()?.modify('move', 'forward', 'lineboundary');
    return usherDom.active() === el ? el.value.length : -1;
  }

  /** Hides from a screenshot whatever was typed, and any text that repeats it. @param {string[]} secrets */
  function mask(secrets) {
    for (const el of usherDom.all('input,textarea')) {
      if (!usherDom.matches(el, '[type=submit],[type=button]')) el.style.setProperty('-webkit-text-security', 'disc', 'important');
    }
    for (const root of usherDom.roots()) {
      const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      for (let node; (node = walker.nextNode()); ) {
        const text = /** @type {Text} */ (node);
        for (const secret of secrets.filter((s) => text.data.includes(s))) text.data = text.data.replaceAll(secret, '••••••••');
      }
    }
  }

  /** A captured value: an attribute, or else the value or text. @param {string} selector @param {string} attribute */
  function read(selector, attribute) {
    const values = usherDom.query(selector).map((el) => {
      if (attribute) return usherDom.attr(el, attribute);
      return el instanceof HTMLInputElement || el instanceof HTMLTextAreaElement ? el.value : (el.textContent ?? '');
    });
    return values.map((value) => value.trim()).find(Boolean) ?? '';
  }

  /** Goes through a sign-in on a blank page. @param {Parameters<typeof usherLook.look>[0]} hints */
  async function rehearse(hints) {
    const form = '<h1>Sign in</h1><form><label>Email <input name=email></label><label>Password <input type=password></label><button type=button>Sign in</button></form>';
    for (const page of ['<nav><a href=#logout>Sign out</a></nav><h1>Home</h1><p>Signed in', form]) {
      document.body.innerHTML = page;
      usherLook.look(hints);
      await Promise.resolve(); // a look keeps what it found until the script returns
    }
    for (const el of usherDom.all('input,button')) {
      el.focus();
      document.execCommand('insertText', false, 'a');
    }
  }

  return { rehearse, insert, aim, caretToEnd, mask, read };
})();
