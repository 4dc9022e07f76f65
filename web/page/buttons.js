// Finds the things that can be pressed, and picks the one that sends a form.
var usherButtons = (() => {
  const { attr, matches } = usherDom;
  const { fold, says } = usherWords;

  /**
   * @typedef {object} Button
   * @property {HTMLElement} el
   * @property {string} shown Its name, folded.
   * @property {string} coded Its id, class and the like, folded.
   * @property {string} href Where it leads, if to another page.
   */

  const NATIVE = 'button,input:is([type=submit i],[type=button i],[type=image i])';
  const DECLARED = `${NATIVE},a,summary,[role=button],[role=link],[role=tab],[role=menuitem]`;
  const STYLED = ':is([onclick],[tabindex="0"],[type=submit],[class*=btn i],[class*=button i],[class*=submit i],[id*=submit i],[id*=btn i])';
  const PRESSABLE = `${DECLARED},${STYLED}:not(input,select,textarea,form,label,body,svg,svg *)`;
  const NAMING = ['id', 'name', 'class', 'data-testid'];
  const ARROW = /[→⇒⇨⟶⮕➔-➿▶►❯›»>↵⏎]|(arrow|chevron)[ _]?(right|forward)?/;
  /** A control must score more than this to be taken for the one that sends a form. */
  const LEAST = 1.4;

  /** @type {() => Map<HTMLElement, Button>} */
  const described = usherDom.perLook(() => new Map());

  /** @param {HTMLElement} el @returns {Button} */
  function describe(el) {
    let button = described().get(el);
    if (!button) {
      const href = attr(el, 'href');
      const coded = fold(NAMING.map((name) => attr(el, name).slice(0, 120)).join(' '));
      button = { el, shown: fold(usherDom.label(el).slice(0, 120)), coded, href: /^(#|javascript:|$)/i.test(href) ? '' : href };
      described().set(el, button);
    }
    return button;
  }

  /**
   * The controls under scope, leaving out the wrappers and the parts of other controls.
   * Of very many, it keeps both ends, where a page's own controls are.
   * @param {Document | Element} scope
   * @returns {Button[]}
   */
  function within(scope) {
    const vast = scope === document && document.getElementsByTagName('*').length > 5000;
    const every = usherDom.all(vast ? DECLARED : PRESSABLE, scope);
    const found = every.length > 400 ? [...every.slice(0, 300), ...every.slice(-100)] : every;
    const whole = found.filter((el) => matches(el, DECLARED) || !usherDom.closest(el, DECLARED));
    const wraps = (/** @type {HTMLElement} */ el, /** @type {number} */ i) => i + 1 < whole.length && usherDom.contains(el, whole[i + 1]);
    return whole.filter((el, i) => matches(el, NATIVE) || !(wraps(el, i) || (!matches(el, DECLARED) && el.querySelector('input')))).map(describe);
  }

  /** Plain elements that only a script makes pressable: a few words under a pointing hand, or that say to go on. @param {Element} scope */
  function improvised(scope) {
    return usherDom
      .all('div,span,li,td,img', scope)
      .slice(0, 300)
      .filter((el) => !el.firstElementChild && !usherDom.closest(el, `${DECLARED},label,h1,h2,h3,legend`))
      .map(describe)
      .filter(({ el, shown }) => shown.length < 32 && (pointing(el) || says(shown, 'login', 'next')));
  }

  /** @param {Element} el */
  const pointing = (el) => getComputedStyle(el).cursor === 'pointer';

  /**
   * The wordless control after some boxes, such as an arrow, for a form that has no other way to be sent.
   * One that may show a password or lead elsewhere is passed over, and of several, only an arrow will do.
   * @param {Element} scope
   * @param {HTMLInputElement[]} boxes
   * @returns {HTMLElement | null}
   */
  function icon(scope, boxes) {
    const last = boxes[boxes.length - 1];
    const starts = (/** @type {HTMLElement} */ el) => pointing(el) && !pointing(usherDom.parent(el) ?? el);
    const order = usherDom.inOrder([last, ...usherDom.all('div,span,i,img,svg,a,button', scope).slice(0, 300)]);
    const from = usherDom.box(last);
    const icons = order.slice(order.indexOf(last) + 1).filter(starts).flatMap((el) => {
      const { shown, href } = describe(el);
      const { top, bottom, width } = usherDom.box(el);
      if (href || /[\p{L}\d]/u.test(shown.replace(ARROW, '')) || top > from.bottom + 150 || bottom < from.top || width > from.width + 100) return [];
      if (usherDom.closest(el, 'label') || el.querySelector('input') || !usherDom.visible(el)) return [];
      const parts = [el, ...usherDom.all('*', el).slice(0, 5)];
      const coded = fold(parts.flatMap((part) => [...NAMING, 'src', 'href', 'data-icon'].map((name) => attr(part, name).slice(0, 120))).join(' '));
      const drawing = coded + usherDom.text(el, 30);
      if (sideways({ el, shown: '', coded, href }) || /[×✕✖?←‹]|👁| (left|down|up|prev|info) /u.test(drawing)) return [];
      const arrow = ARROW.test(drawing) || says(coded, 'login', 'next');
      return arrow || !overlaps(el, last) ? [{ el, arrow }] : [];
    });
    return (icons.find(({ arrow }) => arrow) ?? (icons.length === 1 ? icons[0] : null))?.el ?? null;
  }

  /** Whether a control signs in through another party. @param {Button} button */
  function federated({ shown, coded, href }) {
    if (says(shown, 'sso')) return true;
    if (says(shown, 'provider')) return says(shown, 'with') || !says(shown, 'login', 'signup', 'next');
    if (says(shown, 'password', 'email', 'handle', 'phone', 'code', 'passkey', 'passwordless')) return false;
    if (says(shown, 'with') && says(shown, 'login', 'next', 'signup')) return !says(shown, 'terms');
    return shown.length < 2 && says(coded + fold(href), 'provider', 'sso');
  }

  /** Whether a control does something other than send what was typed. @param {Button} button */
  function sideways(button) {
    const { el, shown, coded } = button;
    if (matches(el, '[type=reset i],[role=tab],[role=switch],[role=checkbox],[role=combobox],[aria-pressed],summary')) return true;
    if (shown.length < 2) return says(coded, 'destructive', 'reveal', 'forgot', 'aside', 'search', 'passkey') || federated(button);
    const goes = says(shown, 'login', 'signup', 'next');
    if (says(shown, 'forgot', 'passkey', 'passwordless', 'logout') || federated(button)) return true;
    if (says(shown, 'aside')) return !(goes && says(shown, 'terms', 'remember'));
    return !goes && says(shown + coded, 'reveal');
  }

  /** Whether a control is drawn inside a box, as one that shows or clears it is. @param {Element} el @param {Element} box */
  function overlaps(el, box) {
    const [a, b] = [usherDom.box(el), usherDom.box(box)];
    return a.left < b.right - 2 && a.right > b.left && a.top < b.bottom - 2 && a.bottom > b.top + 2;
  }

  /** The form that pressing this sends without any script. @param {HTMLElement} el */
  function sends(el) {
    return (el instanceof HTMLButtonElement || el instanceof HTMLInputElement) && /^(submit|image)$/.test(el.type) ? el.form : null;
  }

  /**
   * The best of some controls to send the given boxes, and its score. A score of 7 is beyond doubt.
   * @param {Button[]} buttons
   * @param {HTMLInputElement[]} boxes
   * @param {{kind: string, layout: boolean}} options An empty kind weighs signing in and signing up alike.
   */
  function best(buttons, boxes, { kind, layout }) {
    if (!buttons.length) return { button: null, score: LEAST };
    const [first, last] = [boxes[0], boxes[boxes.length - 1]];
    const order = usherDom.inOrder([first, last, ...buttons.map((b) => b.el)]);
    /** @param {Button} button */
    const weigh = (button) => {
      const { el, shown, coded, href } = button;
      const native = sends(el) !== null && sends(el) === last.form;
      // A form's own button may read "Sign in with Example" or "Email me a link".
      const own = native && matches(el, '[type=submit i]') && !says(shown, 'provider', 'sso', 'passkey', 'forgot', 'aside');
      const detour = sideways(button);
      if (detour && !(own && (federated(button) || (says(shown, 'passwordless') && last.type !== 'password')))) return 0;
      if (last.type !== 'password' && !native && says(shown, 'password')) return 0;
      const seen = usherDom.visible(el);
      if (layout && !seen) return 0;
      const [login, signup, next] = [says(shown, 'login'), says(shown, 'signup'), says(shown, 'next')];
      if (kind === 'login' && !login && !next && (signup || says(shown, 'destructive', 'search', 'outreach') || (!native && says(shown, 'change')))) return 0;
      let score = (native ? 3 : matches(el, NATIVE) ? 1 : 0) - (detour ? 5 : 0);
      if (matches(el, '[type=submit i],[type=image i]')) score += 1.5;
      if (sends(el) && last.form && !native) score -= 5;
      if (kind === 'signup' ? signup : login || (signup && !kind)) score += 4;
      else if (next) score += 3;
      else if (kind !== 'login' && says(shown, 'change', 'outreach', 'search')) score += 2.5;
      else if (login) score -= 2;
      if (/submit|primary/.test(coded) || says(coded, 'login', 'next')) score += 1;
      if (shown.length < 2) score -= native ? 1 : 1.5;
      if (href || (matches(el, 'a') && signup && says(fold(usherDom.text(usherDom.parent(el) ?? el, 120)), 'noAccount'))) score -= 4;
      if (shown.length > 50) score -= 2;
      if (!login && !signup && !next && !matches(el, '[type=submit i]') && overlaps(el, last)) score -= 3;
      const at = order.indexOf(el);
      score += at > order.indexOf(last) ? 1.5 : at < order.indexOf(first) ? -3 : login || signup || next ? 0 : -2;
      return seen || !usherDom.visible(last) ? score : score - 3;
    };
    /** @type {{button: Button | null, score: number}} */
    let top = { button: null, score: LEAST };
    for (const button of buttons) {
      const score = weigh(button);
      if (score > top.score) top = { button, score };
    }
    return top;
  }

  /** The links and forms that sign out, whose addresses say so in any language. */
  const exits = usherDom.perLook(() =>
    usherDom.all('a[href*=out i],a[href*=logoff i],form[action*=out i],[data-url*=out i]').filter((el) => {
      const address = `${attr(el, 'href')} ${attr(el, 'action')} ${attr(el, 'data-url')}`.replace(/=(\/|%2f|http)[^& ]*/gi, '');
      return /(log|sign)[-_]?(out|off)(?![a-z])/i.test(address);
    }),
  );
  const offersExit = () => exits().length > 0;

  return { exits, offersExit, NATIVE, describe, within, improvised, icon, federated, sideways, sends, best };
})();
