// Finds a page's login and sign-up forms and the role of each box in them. docs/detection.md explains the evidence.
var usherDetect = (() => {
  const { attr, text, all } = usherDom;
  const { fold, says } = usherWords;
  const { identity } = usherBoxes;
  const { offersExit } = usherButtons;

  /**
   * @typedef {ReturnType<typeof usherGroups.of>[number]} Group
   * @typedef {Group['fields'][number]} Field
   * @typedef {'login' | 'signup' | 'other'} Kind
   * @typedef {'username' | 'password' | 'new_password' | 'code' | ''} Role
   * @typedef {object} Form
   * @property {Kind} kind
   * @property {HTMLElement} root
   * @property {{el: HTMLInputElement, role: Role, purpose?: string, part?: string}[]} fields Only a sign-up form's names and phone have no role.
   * @property {HTMLElement | null} submit It may be disabled until keys are pressed.
   * @property {HTMLElement | null} remember
   * @property {HTMLElement[]} terms
   */

  const HEADINGS = 'h1,h2,h3,h4,h5,legend,[role=heading],[class*=title i],[class*=heading i]';

  /** 1 for words of signing up, -1 for words of signing in, 0 for both or neither. @param {string} words */
  const lean = (words) => Number(says(words, 'signup')) - Number(says(words, 'login'));

  /** The words on a checkbox or beside it. @param {HTMLElement} box */
  function checkboxWords(box) {
    const up = usherDom.parent(box);
    const beside = up && all('input', up).length < 2 ? text(up, 200) : (box.nextSibling?.textContent ?? '');
    return fold(`${usherDom.label(box) || beside} ${attr(box, 'name')} ${attr(box, 'id')}`);
  }

  /** Everything around a form's boxes that tells what it is for. @param {Group} group @param {boolean} layout */
  function surroundings({ fields, root, area, form, buttons }, layout) {
    const boxes = fields.map((field) => field.el);
    const inView = (/** @type {HTMLElement} */ el) => usherDom.drawn(el) || (!layout && !usherDom.drawn(boxes[0]));
    const { button: top, score } = usherButtons.best(buttons, boxes, { kind: '', layout });
    // "Log in for a faster checkout", above the boxes, leads away from them.
    const away = top && !usherDom.matches(top.el, '[type=submit i]') && usherDom.inOrder([top.el, boxes[0]])[0] === top.el && boxes.length > 2;
    const submit = away ? null : top;
    // "Register" and "Log in" side by side say nothing about which the form is for.
    const rivals = submit && lean(submit.shown) > 0 ? buttons.filter((button) => lean(button.shown) < 0) : [];
    const rival = usherButtons.best(rivals, boxes, { kind: '', layout });
    const before = usherDom.inOrder([boxes[0], ...all(HEADINGS, area).slice(0, 30).filter((el) => inView(el) && !usherDom.contains(el, boxes[0]) && !(away && usherDom.contains(el, top.el)))]);
    const headings = before.slice(0, before.indexOf(boxes[0])).map((el) => fold(text(el, 100))).reverse();
    const above = form && Reflect.get(Element.prototype, 'previousElementSibling', form);
    if (above && usherDom.matches(above, 'b,strong,p,div') && !above.querySelector('a,button,input') && text(above, 41).length <= 40) headings.push(fold(text(above)));
    const prose = fold(text(area, 1500));
    // A title need not be marked as one: it is what stands before the first box's label.
    const opening = fields[0].shown.length > 2 ? prose.indexOf(fields[0].shown.split(' ', 2).join(' ')) : -1;
    if (opening > 0 && opening < 20 && !buttons.some((button) => prose.startsWith(button.shown) && button.shown.length > 2)) headings.push(prose.slice(0, opening + 1));
    const checkboxes = all('input[type=checkbox i],[role=checkbox]', root)
      .slice(0, 20)
      .filter((box) => inView(usherDom.parent(box) ?? box))
      .map((el) => ({ el, words: checkboxWords(el) }));
    const action = form ? attr(form, 'action').split(/[?;]/)[0].replace(/^(\w+:)?\/\/[^/]*/, '') : '';
    return {
      submit: (submit?.shown ?? '') + (rival.button && rival.score >= score - 1 ? rival.button.shown : ''),
      submitCoded: submit?.coded ?? '',
      heading: headings.slice(0, 3).find((words) => says(words, 'login', 'signup', 'forgot', 'outreach', 'change')) ?? '',
      coded: fold([action, ...['id', 'name', 'class', 'aria-label'].map((name) => attr(form ?? root, name))].join(' ')),
      page: fold(`${document.title} ${/^https?:$/.test(location.protocol) ? location.pathname + location.hash : ''}`),
      links: usherButtons.within(area).filter((button) => button !== submit && inView(button.el) && !usherButtons.federated(button)),
      prose,
      remember: checkboxes.find(({ words }) => says(words, 'remember'))?.el ?? null,
      terms: checkboxes.filter(({ words }) => says(words, 'terms') && !says(words, 'remember') && !/ news ?letter| marketing| offers/.test(words)).map(({ el }) => el),
    };
  }
  /** @typedef {ReturnType<typeof surroundings>} Surroundings */

  /** A PIN or a code that is asked for beside the password, and is no repeat of it. @param {Field} field @param {number} i @param {Field[]} passwords */
  const isSecondSecret = (field, i, passwords) =>
    says(field.words, 'code', 'oneTime') && !says(field.words, 'password', 'repeat') && passwords.length === 2 && says(passwords[1 - i].words, 'password');

  /** The weight of evidence that a form signs up (above zero) or in (below). @param {Field[]} fields @param {Surroundings} near */
  function weigh(fields, near) {
    const passwords = fields.filter((f) => f.meaning === 'password');
    const count = (/** @type {string[]} */ ...meanings) => fields.filter((f) => meanings.includes(f.meaning)).length;
    const link = (/** @type {Parameters<typeof says>[1]} */ name) => near.links.some((b) => says(b.shown, name) || says(fold(b.href.split('?')[0].slice(-30)), name));
    const noAccount = says(near.prose, 'noAccount');
    /** @type {[number, boolean | number][]} */
    const evidence = [
      [5, lean(near.submit)],
      [1.5, lean(near.submitCoded)],
      [3, lean(near.heading)],
      [2.5, lean(near.coded)],
      [1.5, lean(fields.map((f) => f.coded).join(''))],
      [1, lean(near.page)],
      [6, passwords.length > 1 && (passwords[0].shown !== passwords[1].shown || passwords.every((f) => f.coded.length > 1)) && !passwords.some(isSecondSecret)],
      [-3, passwords.some((f) => f.auto.includes('current-password'))],
      [1.5, passwords.some((f) => f.auto.includes('new-password'))],
      [2.5, passwords.some((f) => says(f.shown, 'fresh') || usherPhrases(f.shown, 'rule') || f.el.hasAttribute('passwordrules'))],
      [2, Math.min(3, count('name', 'personal'), Math.max(0, fields.length - passwords.length - 1))],
      [2, fields.some((f) => says(f.words, 'given')) && fields.some((f) => says(f.words, 'family'))],
      [3, count('email', 'handle') > 1],
      [2, fields.length > 4],
      [2, near.terms.length > 0],
      [-2, near.remember !== null],
      [-3, link('forgot') || (passwords.length === 1 && says(near.prose, 'forgot'))],
      [1, Number(link('login')) - Number(link('signup'))],
      [2, noAccount ? -1 : says(near.prose, 'haveAccount')],
    ];
    return evidence.reduce((sum, [weight, sign]) => sum + weight * Number(sign), 0);
  }

  /** The kind of a form with a password. @param {Field[]} fields @param {Surroundings} near @param {number} weight @returns {Kind} */
  function kindWithPassword(fields, near, weight) {
    const passwords = fields.filter((f) => f.meaning === 'password');
    const named = fields.some((f) => identity(f) >= 0);
    const byWeight = weight > 1.5 ? 'signup' : 'login';
    if (says(near.submit, 'login', 'signup')) return byWeight;

    // The button does not say, so this may be a settings form: one that replaces a password, or asks for it to confirm.
    const replaces = passwords.length > 2 || (passwords.length === 2 && isCurrent(passwords[0]) && !isCurrent(passwords[1]));
    if (replaces && weight < 12 && lean(near.coded) <= 0) return 'other';
    const alters =
      says(near.submit, 'change', 'destructive', 'outreach') || (says(near.heading, 'change', 'forgot') && !says(near.heading, 'login', 'signup'));
    const chooses = says(near.submit, 'next') && says(passwords[0].shown, 'fresh');
    const invited =
      lean(near.heading + near.coded) > 0 || (named && (weight > 6 || chooses) && !offersExit() && !says(near.heading + near.submit, 'forgot', 'password'));
    // A router's login may say "Apply".
    const unlocks = passwords.length === 1 && lean(near.heading) + lean(near.coded) < -1 && !offersExit() && !says(near.submit, 'destructive');
    if (alters && !unlocks) return invited ? 'signup' : 'other';
    if (passwords.length > 1 && !named) return invited || lean(near.page) > 0 ? 'signup' : 'other';
    const signedIn = offersExit() && weight > -3.5 && !says(near.heading + near.coded + near.page, 'login');
    return signedIn && !says(near.submit, 'next') ? 'other' : byWeight;
  }

  /** The kind of a form with a one-time code and no password. @param {Field[]} others @param {Surroundings} near @returns {Kind} */
  function kindWithCode(others, near) {
    if (others.length > 2 || says(near.submit, 'change', 'destructive') || usherPhrases(near.prose, 'enrol') || / (payment|checkout|billing) /.test(near.coded)) return 'other';
    return others.length && lean(near.submit) > 0 ? 'signup' : 'login';
  }

  /** The kind of a form that asks only who you are. @param {Group} group @param {Field} who @param {Surroundings} near @param {number} weight @returns {Kind} */
  function kindWithoutPassword({ fields, root, form }, who, near, weight) {
    const own = near.submit + near.heading + near.coded + who.words;
    const few = fields.filter((f) => !f.hidden && f.meaning !== 'captcha').length <= 3;
    // In German and Dutch, one word signs in and subscribes.
    const subscribes = says(near.heading + near.coded, 'outreach') || (/ a?anmeld/.test(near.submit) && /news ?letter|nieuwsbrief/.test(near.prose));
    if (subscribes && !says(near.heading, 'signup')) return 'other';
    if (few && lean(near.submit) < 0 && !says(near.heading + near.coded, 'forgot') && who.meaning !== 'tenant') return 'login';
    // A lone q names a search box, but in a form's classes it is only a prefix.
    if (says(own, 'outreach', 'forgot') || says(own.replaceAll(' q ', ' ') + who.words, 'search') || all('textarea', root).some(usherDom.visible)) return 'other';
    if (says(near.submit, 'change', 'destructive') && !says(near.submit, 'signup')) return 'other';
    const addressed = says(near.submit + near.heading + near.coded, 'login');
    if (weight >= 3 && says(own, 'signup') && !(addressed && few)) return says(near.prose, 'outreach') && few && !/ account /.test(near.heading + near.submit) ? 'other' : 'signup';
    if (!few || fields.some((f) => f.meaning === 'personal') || who.meaning === 'tenant') return 'other';
    if (addressed) return 'login';
    // With no telling word, a login's first step is still all that its page is for.
    const alone = !offersExit() && usherBoxes.live().length === fields.length && all('a[href]').length < 15;
    const foreign = !/^(en|$)/i.test(document.documentElement.lang);
    if (identity(who) < 2) {
      const posts = alone && foreign && form !== null && attr(form, 'method').toLowerCase() === 'post';
      return fields.length === 1 && identity(who) > -2 && (posts || (says(near.page, 'login') && !offersExit())) ? 'login' : 'other';
    }
    if (near.remember) return 'login';
    if (offersExit() || usherDom.closest(root, 'footer,aside,nav') || says(near.heading, 'change')) return 'other';
    const awaitsPassword = usherBoxes.every().some((el) => el.type === 'password' && usherDom.contains(root, el));
    if (awaitsPassword || /\busername\b/.test(who.auto) || near.links.some((b) => says(b.shown, 'forgot'))) return 'login';
    if (says(near.page, 'login') || says(near.prose, 'noAccount')) return 'login';
    if (says(near.prose, 'outreach') || / guest /.test(near.prose.slice(0, 40))) return 'other';
    const otherWays = near.links.some((b) => says(b.shown, 'login') && says(b.shown, 'password', 'passkey', 'passwordless'));
    if (otherWays || (says(near.submit, 'next') && fields.length === 1 && says(who.coded, 'handle'))) return 'login';
    return alone && (says(near.submit, 'next') || foreign || says(who.coded, 'handle') || !/^(email|phone)$/.test(who.meaning)) ? 'login' : 'other';
  }

  /** @param {Field} field */
  const isCurrent = (field) => field.auto.includes('current-password') || says(field.words, 'current');

  /** Whether a box asks again for the identifier before it. @param {Field} field @param {Field | null | undefined} before */
  const repeats = (field, before) =>
    field !== before && /^(email|handle)$/.test(field.meaning) && field.meaning === before?.meaning && says(field.words, 'repeat') && !says(field.words, 'code');

  /** The box that takes the identifier: the likeliest, and of equals the nearest before the password. @param {Field[]} fields @param {HTMLElement} root */
  function identifier(fields, root) {
    const at = fields.findIndex((f) => f.meaning === 'password');
    const allHidden = fields.every((f) => f.hidden);
    const scored = fields.map((field, i) => {
      const place = at < 0 ? -i / 10 : i > at ? -4 : i === at - 1 ? 0.9 : 0;
      const searchTyped = field.meaning === 'search' && i === at - 1 && !says(field.words, 'search');
      return { field, score: (searchTyped ? 0 : identity(field)) + place - (field.hidden && !allHidden ? 4 : 0) - (repeats(field, fields[i - 1]) ? 2 : 0) };
    });
    const [top] = scored.sort((a, b) => b.score - a.score);
    const stated = usherBoxes.every().some((el) => el.value && (el.readOnly || el.disabled) && el.type !== 'password' && usherDom.contains(root, el));
    if (stated && top.score < 0) return null;
    return top.score > (top.field.hidden && !allHidden ? -4.5 : -3.5) ? top.field : null;
  }

  /** The boxes that take a one-time code. @param {Field[]} fields @param {Surroundings} near */
  function codes(fields, near) {
    const cells = usherBoxes.codeCells(fields);
    if (cells.length) return cells;
    const named = fields.filter((f) => f.meaning === 'code');
    const paying = usherBoxes.every().some((el) => /\bcc-(csc|exp|name)/.test(attr(el, 'autocomplete')));
    if (paying || (fields.some((f) => / card (number|no) /.test(f.words)) && fields.some((f) => f.meaning === 'personal'))) return [];
    if (named.length) return named.slice(0, 1);
    const shown = fields.filter((f) => !f.hidden);
    if (shown.length !== 1) return [];
    const [{ el, words, meaning }] = shown;
    if (!/^(email|phone|)$/.test(meaning) || el.type === 'email' || says(words, 'notOneTime')) return [];
    const digits = usherBoxes.numeric(el);
    const short = (el.maxLength >= 4 && el.maxLength <= 8) || /\{[4-8][,}]/.test(el.pattern);
    const told = says(near.prose + near.page + near.coded, 'oneTime');
    const lone = !offersExit() && all('a[href]').length < 15;
    if (says(words, 'code')) return told || digits || short || lone ? shown : [];
    if (meaning || says(words, 'who')) return [];
    return (digits && short && lone) || (told && lone && near.prose.length < 600) || ((digits || short) && (told || says(near.prose, 'code'))) ? shown : [];
  }

  /** Drops the hidden and decoy boxes that have a counterpart in sight. @param {Field[]} fields */
  function withoutDecoys(fields) {
    const seen = new Set(fields.filter((f) => !f.hidden).map((f) => f.meaning === 'password'));
    return fields.filter((f) => !f.hidden || !seen.has(f.meaning === 'password'));
  }

  /** @param {Group} group @param {boolean} layout @returns {{form: Form, rank: number}} */
  function read(group, layout) {
    const real = withoutDecoys(group.fields);
    const near = surroundings({ ...group, fields: real }, layout);
    const code = codes(real, near);
    const fields = real.filter((f) => !code.includes(f));
    const passwords = fields.filter((f) => f.meaning === 'password');
    const who = fields.length ? identifier(fields, group.root) : null;
    const weight = weigh(fields, near);
    const wanted = passwords.filter((f, i) => !isSecondSecret(f, i, passwords));
    const main = wanted.find((f) => f.el.name || f.el.id) ?? wanted[0];

    /** @type {Kind} */
    let kind = 'other';
    if (passwords.length) kind = kindWithPassword(fields, near, weight);
    else if (code.length) kind = kindWithCode(fields, near);
    else if (who) kind = kindWithoutPassword(group, who, near, weight);

    /** @param {Field} field @returns {Role} */
    const role = (field) => {
      if (code.includes(field)) return kind === 'other' ? '' : 'code';
      if (field.meaning === 'password') {
        if (kind !== 'other') return kind === 'signup' ? 'new_password' : field === main ? 'password' : '';
        const first = field === passwords[0] && passwords.length !== 2 && !says(field.words, 'fresh') && !field.auto.includes('new-password');
        return isCurrent(field) || first ? 'password' : 'new_password';
      }
      if (kind === 'other') return '';
      if (kind === 'login') return (field === who || repeats(field, who)) && (!code.length || passwords.length > 0 || identity(field) > 0) ? 'username' : '';
      return /^(email|handle)$/.test(field.meaning) || (field === who && identity(field) >= 0) ? 'username' : '';
    };
    /** @param {Field} field @returns {Form['fields'][number]} */
    const entry = (field) => {
      const { el, meaning, words } = field;
      const found = { el, role: role(field) };
      if (kind !== 'signup') return found;
      if (meaning === 'name') return { ...found, purpose: meaning, part: namePart(words + fold(field.auto)) };
      return /^(email|handle|phone)$/.test(meaning) ? { ...found, purpose: meaning } : found.role === 'username' ? { ...found, purpose: 'handle' } : found;
    };
    const listed = real.map(entry).filter((f) => f.role || f.purpose);
    const typed = listed.filter((f) => layout || usherDom.drawn(f.el) || !listed.some((g) => usherDom.drawn(g.el))).map((f) => f.el);
    const submit = typed.length ? (usherButtons.best(group.buttons, typed, { kind, layout }).button?.el ?? (group.form ? null : usherButtons.icon(group.area, typed))) : null;
    const rank = { login: 300, signup: 200, other: 100 }[kind] + (passwords.length ? 40 : 0) + (who ? 5 : 0) - (group.fields.every((f) => f.hidden) ? 120 : 0);
    return {
      form: { kind, root: group.root, fields: listed, submit, remember: near.remember, terms: near.terms },
      rank: rank + (usherDom.closest(group.root, 'dialog,[role=dialog]') ? 10 : 0) + (kind === 'signup' ? weight : -weight) / 4,
    };
  }

  /** Which part of a person's name a box takes. @param {string} words */
  function namePart(words) {
    const [given, family] = [says(words, 'given'), says(words, 'family')];
    return given === family ? 'full' : given ? 'given' : 'family';
  }

  /**
   * The page's forms that hold a credential, best first.
   * @param {{layout?: boolean}} options With layout false, for a saved page without its styles and scripts, hidden forms count too.
   * @returns {Form[]}
   */
  const forms = ({ layout = true } = {}) => (layout ? liveForms() : find(false));
  const liveForms = usherDom.perLook(() => find(true));

  /** @param {boolean} layout */
  function find(layout) {
    return usherGroups
      .of(layout ? usherBoxes.live() : usherBoxes.saved(), layout)
      .map((group) => read(group, layout))
      .filter(({ form }) => form.fields.some((field) => field.role))
      .sort((a, b) => b.rank - a.rank)
      .map(({ form }) => form);
  }

  return { forms };
})();
