// Finds the way through the pages around a login form: to it, past a banner, and on from a page between steps.
var usherSigns = (() => {
  const { all, attr, text, visible, matches } = usherDom;
  const { fold, says } = usherWords;
  const tells = usherPhrases;
  const { page, busy, challenge, alerts, codeSource, mailSent } = usherNotices;

  /** @typedef {ReturnType<typeof usherButtons.describe>} Button */

  const BANNERS = ['cookie', 'consent', 'gdpr', 'cmp', 'privacy', 'onetrust', 'didomi', 'usercentrics'].map((name) => `[id*=${name} i],[class*=${name} i]`).join();
  const HOST_NOISE = /^(www|login|auth|sso|id|idp|accounts?|signin|oauth|com|net|org|https?|localhost|\d+|.{0,2})$/;

  const controls = usherDom.perLook(() => usherButtons.within(document));

  /** @param {Button} button */
  const usable = ({ el }) => visible(el) && !matches(el, ':disabled,[aria-disabled=true]');

  const asksToSignIn = () => usherDetect.forms().some((form) => form.kind === 'login' && form.fields.some((field) => field.role !== 'code'));

  /** Whether a control names or links to a provider, given as a name or host. @param {Button} button @param {string} provider */
  function namesProvider({ shown, coded, href }, provider) {
    const host = provider.toLowerCase().replace(/^\w+:\/\/|^\./, '');
    if (/[.:]/.test(host) && href.toLowerCase().includes(host)) return true;
    const words = (shown + coded + fold(href)).replaceAll(' ', '');
    const labels = host.split(/[^a-z\d]+/).filter((label) => !HOST_NOISE.test(label));
    return labels.some((label) => words.includes(label.replace(/online$/, '')));
  }

  /** How likely a control is to lead to a password login on this site; zero if it will not. @param {Button} button */
  function opening({ el, shown, coded, href }) {
    if (shown.length > 70 || says(shown, 'logout', 'forgot', 'destructive') || matches(el, '[aria-selected=true]')) return 0;
    const login = says(shown, 'login');
    if (says(shown, 'passkey', 'passwordless') || (says(shown, 'signup', 'outreach') && !login)) return 0;
    if (says(shown, 'password')) {
      const offered = login || says(shown, 'with') || / (use|enter|instead) /.test(shown) || (!href && !signOut());
      return offered && !says(shown, 'change', 'reveal', 'fresh', 'oneTime') ? 9 : 0;
    }
    if (says(shown, 'email', 'handle') && (login || says(shown, 'with') || matches(el, '[role=tab]'))) return says(shown, 'code') ? 0 : 8;
    if (tells(shown, 'otherWay')) return 3;
    const file = href.split(/[?;]/)[0].split('/').filter(Boolean).pop() ?? '';
    const leads = file.length < 16 && says(fold(file), 'login');
    if (login) return says(shown, 'phone', 'code') || / help| trouble| history| activity/.test(shown) ? 0 : 6 + Number(leads) - shown.length / 100;
    if (leads) return 4;
    if (says(coded, 'login') && !says(coded + shown, 'logout', 'signup', 'aside', 'reveal')) return 2;
    return /^ (my |your )?account $/.test(shown) ? 1 : 0;
  }

  /**
   * Controls that lead to a login, best first: those of the named providers, the site's own, then other providers'.
   * @param {{providers?: string[]}} options
   * @returns {{el: HTMLElement, sso: boolean, named: boolean}[]}
   */
  function openers({ providers = [] } = {}) {
    // Once signed in, "Account" and "Connect with Google" mean other things.
    const least = signOut() ? 5 : 0;
    const submits = usherDetect.forms().map((form) => form.submit);
    /** @param {Button} button */
    const rate = (button) => {
      const { el, shown, href } = button;
      const federated = usherButtons.federated(button);
      const entry = says(shown, 'login', 'next', 'sso') || says(fold(href), 'login', 'sso') || / auth(ori[sz]e)? /.test(fold(href)) || !href;
      const named = entry && (federated || says(shown, 'login') || href !== '') && providers.some((provider) => namesProvider(button, provider));
      const sso = named || federated;
      const refused = !entry || says(shown, 'logout', 'destructive') || (says(shown, 'signup') && !says(shown, 'login'));
      const score = !sso ? opening(button) : refused ? 0 : named ? 20 : says(shown, 'provider') ? 0.25 : 0.5;
      return { el, sso, named, score: score > least && !submits.includes(el) && usable(button) ? score : 0 };
    };
    let found = controls().map(rate).filter(({ score }) => score);
    if (!found.length) found = usherButtons.improvised(page().scope).filter(({ el, shown }) => getComputedStyle(el).cursor === 'pointer' || /^ (log|sign) ?in $/.test(shown)).map(rate).filter(({ score }) => score);
    return found.sort((a, b) => b.score - a.score).map(({ el, sso, named }) => ({ el, sso, named }));
  }

  /** The control that starts signing in with a passkey, not one that makes a passkey. @returns {HTMLElement | null} */
  function passkey() {
    const starts = (/** @type {Button} */ { shown, coded }) =>
      (says(shown, 'passkey') || (says(coded, 'passkey') && says(shown, 'login', 'next'))) &&
      !says(shown, 'change', 'signup', 'destructive', 'password') &&
      !/ (what|about|learn|without|lost|trouble) /.test(shown);
    return controls().find((button) => starts(button) && attr(button.el, 'target') !== '_blank' && usable(button))?.el ?? null;
  }

  /** Whether a control is part of a banner about cookies. @param {HTMLElement} el */
  function inBanner(el) {
    for (let at = usherDom.parent(el), depth = 0; at && depth < 8; at = usherDom.parent(at), depth++) {
      if (all('input[type=password]', at).some(visible)) return false;
      const words = fold(text(at, 1200));
      const opening = words.slice(0, 60);
      if (/ terms /.test(opening) && !tells(opening, 'cookies')) return false;
      if (matches(at, 'body')) return page().brief && usherNotices.statements().some(({ own }) => own.includes('cookie'));
      const apart = matches(at, `${BANNERS},dialog,[role$=dialog]`) || /fixed|sticky/.test(getComputedStyle(at).position);
      if (apart && (/cookie/i.test(attr(at, 'id') + attr(at, 'class')) || (tells(words, 'cookies') && !tells(words, 'asksAccess')) || words.includes('cookie'))) return true;
    }
    return false;
  }

  /** The control that dismisses a consent banner: one that rejects, if there is one. @returns {HTMLElement | null} */
  function consent() {
    const short = controls().filter(({ shown }) => shown.length < 60 && !says(shown, 'login', 'signup', 'outreach') && !/ terms /.test(shown));
    for (const answer of /** @type {const} */ (['reject', 'accept'])) {
      const answers = (/** @type {Button} */ { shown, coded }) =>
        tells(shown, answer) ? answer === 'reject' || !tells(shown, 'settings') : / (reject|decline|accept) /.test(coded) && tells(coded, answer);
      const found = short.find((button) => answers(button) && usable(button) && inBanner(button.el));
      if (found) return found.el;
    }
    return null;
  }

  /**
   * The safe way on from a page between steps. It never accepts terms, and never presses what deletes, changes or pays.
   * @param {{username?: string, totp?: boolean}} options Whose account to choose, and whether usher can give an app's code.
   * @returns {HTMLElement | null}
   */
  function proceed({ username = '', totp = false } = {}) {
    const { scope, words, heading, brief } = page();
    if (!brief) return null;
    const every = usherButtons.within(scope).filter(usable);
    if (every.length > 40) return null;
    const safe = every.filter(({ shown }) => !says(shown, 'destructive', 'terms', 'logout', 'change'));
    const pick = (/** @type {(shown: string, button: Button) => boolean} */ test) => safe.find((button) => test(button.shown, button))?.el ?? null;

    if (username && tells(words, 'choose') && !says(heading, 'change', 'destructive')) {
      const mine = (/** @type {Button} */ { el }) => usherDom.label(el).toLowerCase().split(/[\s(),<>]+/).includes(username.toLowerCase());
      return pick((_, button) => mine(button)) ?? pick((shown) => / (another|different|other) account/.test(shown));
    }
    const binds = says(heading, 'terms') || / by (clicking|continuing|selecting|proceeding|pressing|using|signing).{0,80} (agree|accept|consent)/.test(words);
    if (binds || says(heading, 'destructive')) return null;
    const asking = usherBoxes.live().some((field) => field.meaning !== 'search');
    if (totp && !asking && !/ (set ?up|enable|add|turn on) /.test(heading)) {
      const app = pick((shown) => (tells(shown, 'fromApp') || / (two factor|verification) code /.test(shown)) && !/ (set ?up|approve|push|download|install) /.test(shown));
      if (app && !pick((shown) => tells(shown, 'later'))) return app;
    }
    const later = pick((shown) => shown.length < 50 && tells(shown, 'later'));
    if (later || asking) return asksToSignIn() ? null : later;

    const affirms = (/** @type {string} */ shown) => shown.length < 50 && !tells(shown, 'no', 'reject') && !says(shown, 'aside');
    const onward = (/** @type {string} */ shown) => tells(shown, 'yes') || says(shown, 'next');
    const mentionsTerms = usherNotices.statements().some(({ whole }) => says(whole, 'terms'));
    if (tells(words, 'asksAccess') && !all('input[type=checkbox]:required', scope).length && !says(fold(text(scope, 200)), 'destructive')) {
      return pick((shown) => affirms(shown) && tells(shown, 'grant')) ?? (mentionsTerms ? null : pick((shown) => affirms(shown) && (onward(shown) || shown === ' accept ')));
    }
    if (mentionsTerms || says(words, 'destructive')) return null;
    if (tells(words, 'stay')) return pick((shown) => affirms(shown) && (onward(shown) || tells(shown, 'stay')));
    const presses = every.filter(({ el }) => matches(el, usherButtons.NATIVE));
    const aboutSigningIn = says(words + heading, 'login') || / (signed|logged|signing|logging) in /.test(words);
    if (presses.length !== 1 || !aboutSigningIn || says(words, 'passkey', 'change') || tells(words, 'wrong', 'locked') || signOut()) return null;
    return pick((shown, button) => button === presses[0] && affirms(shown) && says(shown, 'next') && !usherButtons.federated(button));
  }

  /** Whether the page offers to sign out, if only in a closed menu. */
  const signOut = usherDom.perLook(
    () =>
      usherButtons.exits().some(offered) ||
      controls().some(({ el, shown, coded }) => ((shown.length < 50 && says(shown, 'logout')) || says(coded, 'logout')) && offered(el)),
  );

  /** Single-page apps keep their signed-in view hidden in the login page, so a hidden exit counts only in a menu. @param {HTMLElement} el */
  function offered(el) {
    if (usherDom.drawn(el)) return true;
    return usherDom.closest(el, '[role=menu],[class*=menu i],[class*=dropdown i],details,nav') !== null && !asksToSignIn();
  }

  return { openers, passkey, consent, proceed, busy, challenge, alerts, codeSource, mailSent, signOut };
})();
