// Says what one text box is for, from its attributes and the words around it. detect.js puts boxes together into forms.
var usherBoxes = (() => {
  const { attr, text, parent } = usherDom;
  const { fold, says } = usherWords;

  /**
   * @typedef {'password' | 'code' | 'captcha' | 'search' | 'email' | 'handle' | 'phone' | 'name' | 'personal' | 'tenant' | 'number' | 'prefix' | ''} Meaning
   * @typedef {object} Field
   * @property {HTMLInputElement} el
   * @property {string} shown What a person reads, folded.
   * @property {string} coded Its name, id and the like, folded.
   * @property {string} words Both.
   * @property {string} auto Its autocomplete attribute.
   * @property {boolean} hidden Whether it is out of sight, or a decoy.
   * @property {Meaning} meaning
   */

  const TYPED = /^(text|email|tel|number|search|password)$/;
  const NAMING = ['name', 'id', 'formcontrolname', 'ng-model', 'data-testid'];
  const BOXES = 'input:not([type=hidden i]),select,textarea';

  /** Text that stands by a box as its label would, in a cell or line before it, or failing that just after. @param {HTMLInputElement} el */
  function caption(el) {
    /** @type {Element | null} */
    let at = el;
    for (let depth = 0; at && depth < 5 && !(at instanceof HTMLFormElement); depth++, at = parent(at)) {
      if (depth && attr(at, 'label')) return attr(at, 'label');
      if (depth && at.querySelectorAll(BOXES).length > 1) break;
      for (let node = at.previousSibling; node && !(node instanceof HTMLFormElement); node = node.previousSibling) {
        if (node instanceof Element && (node.matches(`${BOXES},h1,h2,h3,button,a`) || node.querySelector(BOXES))) return '';
        const words = text(node, 81);
        if (words.length > 1) return words.length > 80 ? '' : words;
      }
      const after = at.nextElementSibling;
      if (after instanceof HTMLLabelElement && !after.control) return text(after, 80);
    }
    return '';
  }

  /** Whether a picture of the size of a CAPTCHA stands with this box alone. @param {HTMLInputElement} el */
  function hasPuzzle(el) {
    // Old pages label their boxes with pictures, and no form starts with its CAPTCHA.
    const siblings = every().filter((box) => box.form === el.form);
    if (siblings[0] === el && siblings[1]?.type === 'password') return false;
    let at = parent(el);
    for (let depth = 0; at && depth < 3 && usherDom.all(BOXES, at).length < 2; depth++, at = parent(at)) {
      for (const picture of usherDom.all('img,canvas', at)) {
        const { width, height } = usherDom.box(picture);
        const name = fold(['src', 'id', 'class', 'alt'].map((a) => attr(picture, a).slice(0, 200)).join(' '));
        if (says(name, 'captcha')) return true;
        if (depth < 2 && !(at instanceof HTMLFormElement) && width > 2 * height && height >= 20 && height <= 80 && !name.includes('logo')) return true;
      }
    }
    return false;
  }

  /** What some words alone make of a box. @param {string} words @returns {Meaning} */
  function meaningOf(words) {
    if (says(words, 'handle')) return 'handle';
    if (says(words, 'email')) return 'email';
    if (says(words, 'phone')) return 'phone';
    if (says(words, 'number')) return 'number';
    if (says(words, 'tenant')) return 'tenant';
    if (says(words, 'given', 'family')) return 'name';
    return says(words, 'personal') ? 'personal' : '';
  }

  /** @param {Omit<Field, 'meaning'>} field @returns {Meaning} */
  function meaning({ el, shown, coded, words, auto }) {
    if (el.type === 'password') {
      const oneTime = auto.includes('one-time-code') && !says(words, 'password');
      const named = says(words, 'oneTime') && (!says(words, 'password') || says(coded, 'oneTime') || / one ?time /.test(shown));
      return oneTime || (named && !auto.includes('-password')) ? 'code' : 'password';
    }
    if (/\busername\b/.test(auto)) return el.type === 'email' || meaningOf(shown) === 'email' ? 'email' : 'handle';
    if (el.type === 'email') return 'email';
    if (/\b(cc-|address-|postal-|street-|bday)/.test(auto)) return /cc-number/.test(auto) ? 'number' : 'personal';
    if (says(words, 'captcha')) return 'captcha';
    if (/ (country|dial|dialing|calling) (code|prefix) /.test(words) || auto.includes('tel-country-code')) return 'prefix';
    const read = meaningOf(shown);
    const identifies = read === 'handle' || (read === 'email' && !says(shown, 'code') && !coded.includes(' otp '));
    if (says(shown, 'search') || (!identifies && says(coded, 'search'))) return 'search';
    if (!identifies && auto.includes('one-time-code') && !says(coded, 'handle')) return 'code';
    if (!identifies && says(words, 'oneTime') && !says(words, 'notOneTime') && (read !== 'phone' || says(words, 'code'))) {
      return hasPuzzle(el) ? 'captcha' : 'code';
    }
    const found = read || meaningOf(coded);
    if (found) return found;
    if (/\bemail\b/.test(auto)) return 'email';
    if (/\btel\b/.test(auto)) return 'phone';
    if (/name\b/.test(auto) || (says(shown, 'name') && !says(shown, 'who'))) return 'name';
    if (el.type === 'search' || attr(el, 'role') === 'searchbox' || usherDom.closest(el, 'search,[role=search]')) return 'search';
    return !says(words, 'who') && hasPuzzle(el) ? 'captcha' : '';
  }

  /** @param {HTMLInputElement} el @param {boolean} hidden @returns {Field} */
  function describe(el, hidden) {
    const placeholder = el.placeholder.trim();
    const label = usherDom.label(el).slice(0, 120);
    const shown = fold(`${label} ${label === placeholder ? caption(el) : ''} ${placeholder}`);
    const host = el.getRootNode();
    const coders = host instanceof ShadowRoot && host.querySelectorAll(BOXES).length === 1 ? [el, host.host] : [el];
    const coded = fold(coders.flatMap((coder) => NAMING.map((name) => attr(coder, name))).join(' '));
    const field = { el, shown, coded, words: shown + coded, auto: attr(el, 'autocomplete').toLowerCase(), hidden };
    return { ...field, hidden: hidden || says(field.words, 'trap', 'leaveEmpty'), meaning: meaning(field) };
  }

  const modal = usherDom.perLook(() => usherDom.all('dialog:modal').length > 0);

  /** Whether a person could see and reach a box. @param {HTMLInputElement} el */
  function inSight(el) {
    if (modal() && !usherDom.closest(el, ':modal')) return false;
    if (usherDom.closest(el, '[inert]') || (el.tabIndex < 0 && usherDom.closest(el, '[aria-hidden=true]'))) return false;
    if (usherDom.visible(el)) return usherDom.box(el).width > 12 && usherDom.box(el).height > 8;
    // Code widgets lay one transparent box over the cells that they draw.
    const up = parent(el);
    return attr(el, 'autocomplete') === 'one-time-code' && usherDom.drawn(el) && up !== null && usherDom.visible(up);
  }

  /** A read-only box that is empty is one that unlocks on focus, to keep autofill off. A code's cells may unlock in turn. @param {HTMLInputElement} el */
  const typable = (el) => (!el.matches(':disabled') || (el.maxLength === 1 && !el.value)) && !(el.readOnly && el.value && el.type !== 'password');

  /** Every box that takes text, in drawn order. */
  const every = usherDom.perLook(() =>
    usherDom.all('input').filter(/** @returns {el is HTMLInputElement} */ (el) => el instanceof HTMLInputElement && TYPED.test(el.type)),
  );

  /** On a page of hundreds of boxes, such as a grid, keeps those at its ends and around a password. @param {HTMLInputElement[]} list */
  function worthReading(list) {
    if (list.length <= 100) return list;
    const passwords = list.flatMap((el, i) => (el.type === 'password' ? [i] : [])).slice(0, 10);
    return list.filter((_, i) => i < 20 || i >= list.length - 10 || passwords.some((p) => Math.abs(p - i) < 10));
  }

  /** The boxes that a person could type in now. */
  const live = usherDom.perLook(() =>
    worthReading(every()).filter((el) => typable(el) && inSight(el)).map((el) => describe(el, false)).filter((field) => !says(field.shown, 'leaveEmpty')),
  );

  /** Every box, for a saved page whose scripts might have shown any of them. */
  const saved = () => worthReading(every()).map((el) => describe(el, !inSight(el))).map((field) => (unmasked(field) ? { ...field, meaning: /** @type {const} */ ('password') } : field));

  /** Whether a text box is a password box that was saved while it showed its text. @param {Field} field */
  function unmasked({ el, shown, coded, auto, meaning }) {
    const named = auto.includes('-password') ? says(shown + coded, 'password') : says(shown, 'password') && says(coded, 'password');
    return named && !meaning && !/ (hint|question) /.test(shown + coded) && !every().some((box) => box.type === 'password' && box.form === el.form);
  }

  /** @param {HTMLInputElement} el */
  const numeric = (el) => /^(numeric|tel)$/.test(el.inputMode) || /^(number|tel)$/.test(el.type) || /^\^?(\\d|\[0-9\])/.test(el.pattern);

  /** How much a field looks like the account's identifier; under zero, it looks like something else. @param {Field} field */
  function identity({ el, shown, coded, auto, meaning }) {
    const declared = /\busername\b/.test(auto) ? 6 : 0;
    const vague = (says(shown, 'who') ? 2 : 0) + (says(coded, 'who') ? 1 : 0) + (/ (user|login) $/.test(shown) || / (user|login) $/.test(coded) ? 1.5 : 0);
    switch (meaning) {
      case 'handle':
      case 'email':
        return declared + 5 + (says(shown, 'handle', 'email') ? 1 : 0) + (says(coded, 'handle') ? 1 : 0) - (says(shown, 'tenant') ? 2 : 0);
      case 'phone':
        return 2 + vague;
      case '':
        return vague - (says(shown + coded, 'code', 'password') ? 3 : 0) - (attr(el, 'role') === 'combobox' ? 2 : 0) - (numeric(el) ? 1 : 0) - (/ op[tc]ional /.test(shown) ? 4 : 0);
      case 'number':
        return -1.5;
      case 'tenant':
        return -2.5;
      case 'name':
        return says(shown + coded, 'given', 'family') ? -4 : vague - 1;
      case 'personal':
        return -4;
      default:
        return -9;
    }
  }

  /** The row of one-character boxes that a code is split into, if there is one. @param {Field[]} fields @returns {Field[]} */
  function codeCells(fields) {
    const narrow = (/** @type {Field} */ { el, hidden }) => !hidden && el.maxLength < 9 && usherDom.box(el).width < 80;
    const numbered = (/** @type {Field} */ { el, meaning }) => el.max === '9' || attr(el, 'size') === '1' || (meaning === 'code' && /\d\]?$/.test(el.name || el.id));
    const cells = fields.filter((f) => f.el.maxLength === 1 || numbered(f) || (narrow(f) && /^(code|password|)$/.test(f.meaning)));
    if (cells.length < 4 || cells.length > 10 || cells.some((f) => says(f.words, 'notOneTime'))) return [];
    const adjacent = fields.indexOf(cells[cells.length - 1]) - fields.indexOf(cells[0]) === cells.length - 1;
    const oneLine = Math.abs(usherDom.box(cells[0].el).top - usherDom.box(cells[2].el).top) < 8;
    return adjacent && (oneLine || cells.every((f) => f.el.maxLength === 1 || numbered(f))) ? cells : [];
  }

  return { every, live, saved, identity, numeric, codeCells };
})();
