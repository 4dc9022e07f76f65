// One look at a document, for deciding the next step of a sign-in. Elements leave as numbers.
var usherLook = (() => {
  /** @type {Element[]} */
  const elements = [];
  /** @type {WeakMap<Element, number>} */
  const numbers = new WeakMap();

  /** @param {number} ref */
  const element = (ref) => /** @type {HTMLElement} */ (elements[ref - 1]);

  /** @param {Element} el */
  function refOf(el) {
    if (!numbers.has(el)) numbers.set(el, elements.push(el));
    return numbers.get(el);
  }

  /** @param {Element} el */
  const disabled = (el) => usherDom.matches(el, ':disabled,[aria-disabled=true]');

  /**
   * Every address to which a field's form could be sent.
   * @param {Element} el
   * @returns {string[]}
   */
  function actions(el) {
    const form = el instanceof HTMLInputElement && el.form;
    if (!form || usherDom.attr(form, 'method').toLowerCase() === 'dialog') return [];
    /** @type {HTMLFormControlsCollection} */
    const controls = Reflect.get(HTMLFormElement.prototype, 'elements', form);
    // Only the default button sends the form on Enter; another's formaction is checked when it is used.
    const first = [...controls].find((c) => usherDom.matches(c, 'button:not([type=button],[type=reset]),[type=submit]'));
    const own = first?.hasAttribute('formaction') ? [/** @type {HTMLButtonElement} */ (first).formAction] : [];
    return [Reflect.get(HTMLFormElement.prototype, 'action', form), ...own].filter((url) => !/^(javascript|about):/.test(url));
  }

  /** @param {Element | null | undefined} el */
  function control(el) {
    if (!el) return null;
    const checked = usherDom.matches(el, ':checked,[aria-checked=true]');
    return { ref: refOf(el), label: usherDom.label(el), disabled: disabled(el), checked };
  }

  /** @param {{el: Element, role?: string, purpose?: string, part?: string}} found */
  function field({ el, role, purpose, part }) {
    const input = /** @type {HTMLInputElement} */ (el);
    return {
      ref: refOf(el), role, purpose, part,
      name: usherDom.attr(el, 'name'),
      filled: Boolean(input.value),
      disabled: disabled(el),
      control: usherDom.matches(el, 'a[href],button,input,select,textarea,[role=button]'),
      actions: actions(el),
      minLength: Math.max(0, input.minLength || 0),
      maxLength: Math.max(0, input.maxLength || 0),
      rules: usherDom.attr(el, 'passwordrules'),
      pattern: usherDom.attr(el, 'pattern'),
    };
  }

  /** @param {{el: Element, sso: boolean}} found */
  function opener({ el, sso }) {
    return { ...control(el), sso, plain: usherWords.says(usherWords.fold(el instanceof HTMLInputElement ? el.value : usherDom.text(el)), 'login') };
  }

  /** The first match of a selector that can be seen. @param {string} selector */
  function find(selector) {
    let el = usherDom.query(selector)[0];
    // A component that wraps one input stands for it.
    const inner = el && usherDom.shadowOf(el) ? usherDom.all('input', el) : [];
    if (inner.length === 1) [el] = inner;
    // A styled checkbox or select is often hidden behind what is drawn for it.
    return el && (usherDom.visible(el) || usherDom.matches(el, 'select,[type=checkbox],[type=radio]')) ? el : null;
  }

  /** @param {{username: string, providers: string[], selectors: string[], passkey: boolean, totp: boolean, consent: boolean}} hints */
  function look(hints) {
    usherChanges.arm(usherDom.roots());
    const place = { origin: self.origin, ancestors: [...location.ancestorOrigins] };
    if (!document.body || (self !== top && innerWidth * innerHeight < 100)) return place;
    const forms = usherDetect.forms({ layout: true });
    const login = forms.find((form) => form.kind === 'login');
    const asksPassword = login?.fields.some((f) => f.role === 'password');
    const codeSource = asksPassword ? '' : usherSigns.codeSource();
    const signOut = usherSigns.signOut();
    const gate = login ? null : usherNotices.gate();
    if (gate?.boxes.length === 1 && codeSource) {
      const el = /** @type {HTMLInputElement} */ (gate.boxes[0]);
      forms.unshift({ kind: 'login', root: document.body, fields: [{ el, role: 'code' }], submit: gate.button ?? null, remember: null, terms: [] });
    }
    return {
      ...place,
      forms: forms.map((form) => ({
        kind: form.kind,
        fields: form.fields.map(field),
        names: usherDom.all('input,select,textarea', form.root).filter(usherDom.drawn).map((el) => usherDom.attr(el, 'name')),
        spare: usherDom.all('input[type=text],input:not([type])', form.root)
          .filter((el) => !Reflect.get(el, 'value') && !form.fields.some((f) => f.el === el) && usherDom.visible(el))
          .map((el) => field({ el })),
        submit: control(form.submit),
        remember: control(form.remember),
        terms: form.terms.map(control),
      })),
      matches: Object.fromEntries(hints.selectors.flatMap((selector) => {
        const el = find(selector);
        return el ? [[selector, field({ el })]] : [];
      })),
      text: usherDom.text(document.body, 4000),
      alerts: usherSigns.alerts(),
      challenge: usherSigns.challenge(),
      signOut,
      busy: usherSigns.busy(),
      consent: hints.consent || !(login || signOut) ? control(usherSigns.consent()) : null,
      passkey: hints.passkey ? control(usherSigns.passkey()) : null,
      // The rest matters only where there is no password to type.
      openers: signOut || (asksPassword && !hints.providers.length) ? [] : usherSigns.openers(hints).map(opener),
      proceed: asksPassword ? null : control(usherSigns.proceed(hints)),
      codeSource,
      gate: gate !== null,
      mailSent: !asksPassword && usherSigns.mailSent(),
    };
  }

  return { look, element, actions, disabled, find, control };
})();
