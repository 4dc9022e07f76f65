// The markers' side in a page: it puts the scripts of web/page, which usher's own browser tools use, into webclaw's shapes.
// Each function returns its result or a failure, `{reason, text}`. A password field's value never leaves the page.
/* global usherOverlay */
var usherLent = (() => {
  const { attr, matches, tag, visible } = usherDom;
  const { secret } = usherRoles;

  const MASK = '••••';
  const DIALOGS = 'dialog[open],[role=dialog],[role=alertdialog],.modal';
  const CLICKABLE = 'a[href],button,label,summary,input,select,[onclick],[tabindex],[role]:is([role=button],[role=link],[role=option],[role=tab],[role^=menuitem])';
  const ERRORS = '[role=alert],[aria-live],[aria-invalid=true],[class*=error i],[class*=invalid i]';
  /** Of a password field's attributes, those that cannot hold a copy of its value. */
  const HARMLESS = /^(type|name|id|class|placeholder|autocomplete|required|disabled|readonly|m(in|ax)length|aria-(label|labelledby|invalid|required))$/i;

  /** @param {string} reason @param {string} text */
  const failure = (reason, text) => Object.assign(new Error(text), { reason });

  /** Throws what a script of web/page returned, if that is a failure. @template {object} T @param {T | {reason: string, text: string}} result @returns {T} */
  function must(result) {
    if (!(result instanceof Element) && 'reason' in result) throw failure(result.reason, result.text);
    return /** @type {T} */ (result);
  }

  /** Frameworks copy a password into its field's attributes, where `[value^=a]` would spell it out. @param {string} css */
  function refuseGuessing(css) {
    if (!css.includes('[')) return;
    const copies = usherDom.all('input').filter(secret).flatMap((el) => {
      const value = usherRoles.value(el);
      return [...el.attributes].filter((a) => a.value && (a.name === 'value' || (value && !HARMLESS.test(a.name) && a.value.includes(value))));
    });
    if (copies.some(({ name }) => css.includes('\\') || css.toLowerCase().includes(name))) {
      throw failure('policy_denied', 'the selector tests an attribute in which a password field keeps its value; select by id, name or text');
    }
  }

  /** Every match of CSS, `text=Label` or a ref, in the page's order or with visible ones first. @param {string} selector @returns {Element[]} */
  function select(selector, visibleFirst = false) {
    if (selector.startsWith('@')) {
      const found = usherRefs.find(selector);
      if (found instanceof Element) return [found];
      throw failure('stale_ref', 'that element is not on the page any more; take a new [OUTLINE]');
    }
    refuseGuessing(selector);
    try {
      return (visibleFirst || selector.startsWith('text=') ? usherDom.query(selector) : usherDom.all(selector)).filter((el) => !usherOverlay.owns(el));
    } catch {
      throw failure('bad_args', `${selector} is not a CSS selector`);
    }
  }

  /** @param {string} selector */
  function every(selector) {
    const found = select(selector);
    if (!found.length) throw failure('no_match', `(no match for: ${selector})`);
    return found;
  }

  /** @param {string} selector */
  function first(selector) {
    const [el] = select(selector, true);
    if (!el) throw failure('no_match', `(no match: ${selector})`);
    return el;
  }

  /** The control that shows a label; an open dialog's comes before the page's. @param {string} label */
  function labelled(label) {
    const found = usherDom.query(`text=${label}`).filter((el) => visible(el) && (usherDom.closest(el, CLICKABLE) || getComputedStyle(el).cursor === 'pointer'));
    const inDialog = found.filter((el) => usherDom.closest(usherDom.parent(el), DIALOGS));
    const ranked = [...inDialog, ...found];
    const el = ranked.find((candidate) => usherDom.label(candidate) === label) ?? ranked[0];
    if (!el) throw failure('no_match', `(no clickable text: ${label})`);
    return el;
  }

  /** @param {Element} el */
  const valueOf = (el) => (secret(el) && usherRoles.value(el) ? MASK : usherRoles.value(el));

  /** The text as it is drawn, or as it is written where it is not drawn. @param {Element} el */
  function textOf(el) {
    const drawn = (el instanceof HTMLElement && usherDom.drawn(el)) || el instanceof HTMLInputElement;
    return drawn ? must(usherSnapshot.read(usherRefs.refOf(el))).text : (el.textContent ?? '').trim();
  }

  const pageText = () => textOf(document.body ?? document.documentElement);

  /** @param {Element} el */
  const hrefOf = (el) => (matches(el, '[href]') ? (URL.parse(attr(el, 'href'), document.baseURI)?.href ?? attr(el, 'href')) : '');

  /** What follows a control's name in an outline. @param {Element} el @param {string} role */
  function details(el, role) {
    const value = usherRoles.FIELDS.has(role) ? valueOf(el) : '';
    return [
      role === 'link' && hrefOf(el) && ` → ${hrefOf(el)}`,
      value && ` value=${JSON.stringify(value.slice(0, 200))}`,
      role === 'textbox' && el instanceof HTMLInputElement && el.type !== 'text' && ` type=${el.type}`,
      /checkbox|radio|switch/.test(role) && (usherRoles.checked(el) ? ' [x]' : ' [ ]'),
      usherRoles.disabled(el) && ' (disabled)',
    ].filter(Boolean).join('');
  }

  /** @param {Element} el */
  function pointAt(el) {
    const { x, y, width, height } = usherDom.box(el);
    const centre = { x: x + width / 2, y: y + height / 2 };
    usherOverlay.act(centre);
    return centre;
  }

  /** The form that an element is or belongs to. @param {Element} el */
  const formFor = (el) => /** @type {HTMLFormElement | null} */ (el instanceof HTMLFormElement ? el : (Reflect.get(el, 'form') ?? usherDom.closest(el, 'form')));

  /** Every element of a frame's document, which usherDom cannot read from here. @param {ParentNode} root @returns {Element[]} */
  const framed = (root) => [...root.querySelectorAll('*')].flatMap((el) => (el.shadowRoot ? [el, ...framed(el.shadowRoot)] : [el]));

  /**
   * Finds what a picture must not show: in `boxes`, passwords shown as text and other extensions' frames; in `foreign`, frames of other origins.
   * @param {Document} doc
   * @param {number[] | null} outer the box of the frame that doc is in, which stands for anything inside it
   * @param {{boxes: number[][], foreign: number[][]}} found
   */
  function findCovers(doc, outer, found) {
    const kinds = 'input,iframe,frame,object,embed,fencedframe';
    /** @param {Element} el */
    const isPassword = (el) => (outer ? Reflect.get(doc.defaultView ?? {}, 'usherPasswordFields')?.has(el) : secret(el));
    for (const el of outer ? framed(doc).filter((one) => matches(one, kinds)) : usherDom.all(kinds)) {
      const { x, y, width, height } = usherDom.box(el);
      if (!width || !height || usherOverlay.owns(el)) continue;
      const box = outer ?? [x, y, width, height];
      const inner = Reflect.get(el, 'contentDocument');
      if (inner) findCovers(inner, box, found);
      else if (tag(el) !== 'input') found[attr(el, 'src').startsWith('chrome-extension:') ? 'boxes' : 'foreign'].push(box);
      else if (!matches(el, '[type=password]') && isPassword(el)) found.boxes.push(box);
    }
    return found;
  }

  const api = {
    /** @param {string} selector @param {number} most */
    text(selector, most) {
      const text = selector ? every(selector).map(textOf).join('\n') : `${document.title} | ${location.href}\n${pageText()}`;
      return { output: text.slice(0, most).toWellFormed(), more: Math.max(0, text.length - most) };
    },

    /** @param {string} selector */
    links: (selector) => select(selector).map((el) => ({ text: usherDom.text(el, 200), href: hrefOf(el) })),

    /** @param {string} selector @param {string} name */
    attributes: (selector, name) => every(selector).map((el) => {
      const value = Element.prototype.getAttribute.call(el, name);
      return value && secret(el) && !HARMLESS.test(name) ? MASK : value;
    }),

    /** Whether a selector, or `text:words`, shows within ms. @param {string} selector @param {number} ms */
    async appears(selector, ms) {
      const words = /^text:\s*(.*)$/s.exec(selector)?.[1].replace(/\s+/g, ' ');
      const shows = () => (words === undefined ? select(selector).some(visible) : pageText().replace(/\s+/g, ' ').includes(words));
      return !('reason' in (await usherAct.until(() => (shows() ? {} : { reason: 'no_match', text: '' }), ms)));
    },

    /** The controls, headings and dialogs among the snapshot's lines. @param {number} most */
    outline(most) {
      /** @type {{line: string, ref?: string}[]} */
      const items = [];
      let controls = 0;
      for (const line of must(usherSnapshot.take()).text.split('\n')) {
        const [, role = 'link', name = '""', ref] = /^[ *]*([a-z][a-z\d-]*)? ?("(?:[^"\\]|\\.)*")?(?: \[(e\d+)\]|$)/.exec(line) ?? [];
        const el = ref && role !== 'iframe' ? usherRefs.find(ref) : null;
        if (el instanceof Element ? controls++ >= most : controls > most) continue;
        if (el instanceof Element) items.push({ ref, line: `${role} ${name}${details(el, role)}` });
        else if (/^h[1-6]$/.test(role)) items.push({ line: `${'#'.repeat(Number(role[1]))} ${name.slice(1, -1).replace(/\\(.)/g, '$1')}` });
        else if (/^(alert)?dialog$/.test(role)) items.push({ line: `[dialog] ${name.slice(1, -1)}`.trim() });
      }
      return controls > most ? [...items, { line: `…${controls - most} more; use [OUTLINE] ${controls}` }] : items;
    },

    /** What the open dialog offers, or else the page. */
    snap() {
      const scope = usherDom.all(DIALOGS).find(visible) ?? document.body ?? document.documentElement;
      /** @param {string} css */
      const shown = (css) => usherDom.all(css, scope).filter(visible);
      const buttons = shown('button,[role=button],input:is([type=submit],[type=button],[type=reset],[type=image])');
      const errors = shown(ERRORS).filter((el) => !matches(el, ':has(input,select,textarea)'));
      return {
        fields: shown('input,textarea,select').filter((el) => !buttons.includes(el)).map((el) => {
          const name = attr(el, 'placeholder') || attr(el, 'name') || usherDom.label(el);
          return `${name}=${matches(el, '[type=checkbox],[type=radio]') ? usherRoles.checked(el) : valueOf(el)}`;
        }),
        buttons: buttons.map((el) => usherDom.label(el).slice(0, 20)).filter(Boolean),
        errors: [...new Set(errors.map((el) => (matches(el, 'input,select,textarea') ? `invalid: ${usherDom.label(el)}` : usherDom.text(el)).slice(0, 60)))].filter(Boolean),
        text: textOf(scope).split('\n').map((line) => line.trim().slice(0, 300)).filter(Boolean).slice(0, 5000),
        busy: usherDom.all('[aria-busy=true],[role=progressbar]:not([aria-valuenow]),progress:indeterminate').some(visible),
      };
    },

    /** Brings an element under the pointer. With `mouse`, real input follows, and then `missed`. @param {string} selector @param {boolean} byLabel @param {boolean} mouse */
    async aim(selector, byLabel, mouse) {
      const el = byLabel ? labelled(selector) : first(selector);
      const ref = usherRefs.refOf(el);
      if (usherRoles.disabled(el)) must(usherAct.failure('disabled', el, 'is disabled'));
      const aimed = usherAct.aim(ref, { press: mouse });
      const covered = 'reason' in aimed && /^(covered|moving)$/.test(aimed.reason);
      const { x, y } = covered ? pointAt(el) : must(aimed);
      usherOverlay.act({ x, y });
      return { x, y, ref, covered, tag: tag(el) };
    },

    missed: () => usherAct.missed(),

    /** The events of a click, from script. @param {string} ref @param {number} clientX @param {number} clientY */
    click(ref, clientX, clientY) {
      usherAct.missed();
      const el = must(usherRefs.find(ref));
      const init = { bubbles: true, cancelable: true, composed: true, view: window, clientX, clientY, pointerType: 'mouse', isPrimary: true, detail: 1 };
      for (const type of ['pointerover', 'mouseover', 'pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click']) {
        const unprevented = el.dispatchEvent(new PointerEvent(type, { ...init, buttons: Number(type.endsWith('down')) }));
        if (type === 'mousedown' && unprevented && el instanceof HTMLElement) el.focus();
      }
      return true;
    },

    /** @param {string} selector @param {string} value */
    async fill(selector, value) {
      const found = must(usherFields.control(usherRefs.refOf(first(selector))));
      const ref = usherRefs.refOf(found);
      if (found instanceof HTMLSelectElement) {
        const chosen = await usherFields.select(ref, [value]);
        const kept = !('reason' in chosen && chosen.reason === 'value_mismatch') && Boolean(must(chosen));
        pointAt(found);
        return { held: found.value, kept };
      }
      const { typed } = must(usherFields.focus(ref, value));
      const el = usherDom.active() ?? found;
      const hidden = secret(el) || secret(found);
      pointAt(el);
      if (!typed) {
        document.execCommand(value ? 'insertText' : 'delete', false, value);
        el.dispatchEvent(new Event('change', { bubbles: true }));
      }
      const kept = !('reason' in (await usherFields.kept(value)));
      return { held: hidden ? MASK : usherRoles.value(el), kept, secret: hidden };
    },

    /** Checks that the element's form, if it has one, can be sent. @param {string} selector */
    formOf(selector) {
      const el = first(selector);
      const form = formFor(el);
      const invalid = form && !matches(form, '[novalidate]') && !matches(el, '[formnovalidate]') && usherDom.all(':is(input,select,textarea):invalid', form)[0];
      if (invalid) must(usherAct.failure('invalid_form', invalid, 'is empty or not valid, so the form was not sent'));
      return { ref: usherRefs.refOf(el), inForm: form !== null };
    },

    /** @param {string} ref */
    submit(ref) {
      const el = must(usherRefs.find(ref));
      pointAt(el);
      HTMLFormElement.prototype.requestSubmit.call(formFor(el), matches(el, ':is(button,input)[type=submit],button:not([type])') ? /** @type {HTMLElement} */ (el) : null);
      return true;
    },

    covers: () => ({ width: innerWidth, ...findCovers(document, null, { boxes: [], foreign: [] }) }),

    panel: usherOverlay.panel,
  };

  // Chrome drops what an injected function throws, so errors become results.
  /** @param {(...args: any[]) => unknown} run */
  const caught = (run) => async (/** @type {unknown[]} */ ...args) => {
    try {
      return await run(...args);
    } catch (error) {
      return { reason: Reflect.get(Object(error), 'reason') ?? 'dom_error', text: error instanceof Error ? error.message : String(error) };
    }
  };
  return /** @type {Record<keyof typeof api, ReturnType<typeof caught>>} */ (Object.fromEntries(Object.entries(api).map(([name, run]) => [name, caught(run)])));
})();
