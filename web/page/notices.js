// Reads what a page is telling its visitor: an error, a challenge, where a code went. signs.js exports these.
var usherNotices = (() => {
  const { all, attr, text, visible } = usherDom;
  const { fold, says } = usherWords;
  const tells = usherPhrases;

  const BRIEF = 2000;
  const ERROR = /error|danger|invalid|fail|negative|critical|\berr(?![a-z])|errmsg/i;
  const NOTICE = /alert|warn|flash|message|msg|notice|notif|toast|feedback|snack/i;
  const CALM = /(^|[\s_-])(success|info|positive|ok)($|[\s_-])|route-announcer/i;
  const CAPTCHA_FRAME = /recaptcha\/.*\/(anchor|bframe)|hcaptcha|challenges\.cloudflare|turnstile|arkoselabs|funcaptcha|geetest|captcha/i;
  const CAPTCHA_WIDGET =
    '.g-recaptcha,.h-captcha,.cf-turnstile,.frc-captcha,.geetest_holder,.geetest_panel,#px-captcha,altcha-widget,[data-sitekey],#captcha,.captcha';

  /** What the page says, or its open dialog if it has one. A page that says little has one purpose, which its words give. */
  const page = usherDom.perLook(() => {
    const dialog = all('dialog[open],[role=dialog],[role=alertdialog]').filter(visible).find((el) => !tells(fold(text(el)), 'cookies'));
    const scope = dialog ?? all('main,[role=main]').find(visible) ?? document.body ?? document.documentElement;
    const raw = text(scope, BRIEF);
    const headings = all('h1,h2,h3,[role=heading]', scope).slice(0, 4).filter(usherDom.drawn).map((el) => text(el, 150));
    return { scope, words: fold(raw), heading: fold(`${headings.join(' ')} ${dialog ? '' : document.title}`), brief: raw.length < BRIEF };
  });

  /** Whether a CAPTCHA is waiting for a person. One that runs unseen, or has already passed, is not. */
  function captcha() {
    if (usherBoxes.live().some((field) => field.meaning === 'captcha')) return true;
    const answers = all(':is(input,textarea):is([name$=captcha-response],[name$=turnstile-response])');
    if (answers.length && answers.every((el) => /** @type {HTMLInputElement} */ (el).value)) return false;
    const shows = (/** @type {HTMLElement} */ el) =>
      usherDom.box(el).height > 15 && visible(el) && !usherDom.closest(el, '.grecaptcha-badge,[data-size=invisible]');
    const frame = (/** @type {HTMLElement} */ el) => CAPTCHA_FRAME.test(attr(el, 'src') + attr(el, 'title')) && !/size=invisible|checkbox-invisible/.test(attr(el, 'src'));
    const widget = (/** @type {HTMLElement} */ el) =>
      !usherDom.matches(el, 'button,input,a,form') && !all('.grecaptcha-badge', el).length && !/protected by/i.test(text(el));
    return all('iframe').some((el) => frame(el) && shows(el)) || all(CAPTCHA_WIDGET).some((el) => widget(el) && shows(el));
  }

  /** What stands between usher and the next step. @returns {'' | 'captcha' | 'device_approval' | 'interstitial' | 'blocked'} */
  function challenge() {
    if (captcha()) return 'captcha';
    const { words, heading, brief } = page();
    if (!brief) return '';
    const waiting = tells(heading, 'waiting') || (words.length < 400 && tells(words, 'waiting'));
    if (!waiting && tells(words, 'human')) return 'captcha';
    if (usherBoxes.live().some((field) => field.meaning !== 'search')) return '';
    // A signed-in page may say anything, so there only its heading counts.
    const said = usherButtons.offersExit() ? heading : heading + words;
    if (tells(said, 'approve')) return 'device_approval';
    if (tells(heading, 'blocked') || (words.length < 800 && tells(said, 'blocked'))) return tells(words, 'locked') ? '' : 'blocked';
    return waiting && tells(said, 'waiting') ? 'interstitial' : '';
  }

  /** @param {string} words @returns {'' | 'wrong' | 'locked' | 'throttled' | 'password_rule' | 'taken' | 'down' | 'blocked'} */
  function kindOf(words) {
    if (tells(words, 'history')) return '';
    if (tells(words, 'down')) return 'down';
    if (tells(words, 'blocked') && / (firewall|automated|bots?|browsers?|traffic|ip) /.test(words)) return 'blocked';
    const warns = tells(words, 'mayLock');
    // "Wrong password, or the account is locked" is what some sites say of any failure.
    const either = tells(words, 'wrong') && / or /.test(words);
    if (tells(words, 'locked') && !warns && !either) return 'locked';
    if (tells(words, 'throttled') && !warns) return 'throttled';
    if (tells(words, 'taken')) return 'taken';
    if (says(words, 'captcha') || / csrf| xsrf/.test(words)) return '';
    if (says(words, 'password') && tells(words, 'rule') && !warns && !says(words, 'handle', 'email')) return 'password_rule';
    return tells(words, 'wrong') ? 'wrong' : '';
  }

  /** @param {string} colour */
  function isRed(colour) {
    const [r, g, b, alpha = 1] = colour.startsWith('rgb') ? (colour.match(/[\d.]+/g) ?? []).map(Number) : [];
    if (colour.startsWith('oklch')) {
      const [, chroma, hue] = (colour.match(/[\d.]+/g) ?? []).map(Number);
      return chroma > 0.12 && hue > 10 && hue < 35;
    }
    return alpha > 0.5 && r > 110 && g < r * 0.55 && b < r * 0.6 && g - b < 50;
  }

  /** The elements that hold the first stretch of text under scope. @param {HTMLElement} scope */
  function passages(scope) {
    /** @type {Set<HTMLElement>} */
    const found = new Set();
    /** @param {Node} node */
    const visit = (node) => {
      for (const child of usherDom.children(node)) {
        if (found.size >= 120) return;
        if (child instanceof Text && child.data.trim().length > 3 && node instanceof HTMLElement) found.add(node);
        if (child instanceof HTMLElement && !usherDom.matches(child, 'a,button,select,nav,footer,script,style') && usherDom.drawn(child)) visit(child);
      }
    };
    visit(scope);
    return [...found];
  }

  /** What the page itself states, folded, a passage at a time: not the links and buttons that offer other things. */
  const statements = usherDom.perLook(() =>
    passages(page().scope).map((el) => {
      const own = [...usherDom.children(el)].filter((node) => node instanceof Text || (node instanceof Element && usherDom.matches(node, 'b,strong,span,em')));
      return { own: fold(own.map((node) => text(node)).join(' ')), whole: fold(text(el, 500)) };
    }),
  );

  /** The errors in sight. An empty kind is an error in words that usher does not know. */
  function alerts() {
    /** Each candidate, and whether its looks alone make it an error. @type {Map<HTMLElement, boolean>} */
    const found = new Map();
    const marked = [...all('[role=alert],[role=status],[role=alertdialog],[aria-live],output'), ...usherDom.named(ERROR), ...usherDom.named(NOTICE)];
    for (const el of marked.filter(usherDom.drawn).slice(0, 100)) {
      const names = `${attr(el, 'class')} ${attr(el, 'id')}`;
      const urgent = ERROR.test(names) || usherDom.matches(el, '[role=alert],[aria-live=assertive]');
      found.set(el, urgent && el !== document.body && !CALM.test(names));
    }
    const asking = usherBoxes.live().find((field) => field.meaning !== 'search');
    const { scope, words, brief } = page();
    const beside = asking && (usherDom.closest(asking.el, 'form') ?? usherDom.parent(asking.el));
    for (const el of brief ? passages(scope) : beside ? passages(usherDom.parent(beside) ?? beside) : []) {
      const { color, backgroundColor } = getComputedStyle(el);
      const red = (isRed(color) || isRed(backgroundColor)) && (asking !== undefined || words.length < 300) && !usherDom.closest(el, 'label,h1,header');
      found.set(el, red || (found.get(el) ?? false));
    }
    /** @type {{el: HTMLElement, text: string, kind: ReturnType<typeof kindOf>}[]} */
    let errors = [];
    for (const [el, looks] of found) {
      if (usherDom.matches(el, 'html,form,a,button,input,select,textarea') || el.querySelector('input:not([type=hidden])')) continue;
      const said = text(el, 401);
      // Unmarked text that is long, or that opens with a question, is advice.
      if (said.length < 3 || said.length > (looks ? 400 : 200) || (!looks && /[?？]/.test(said.slice(0, 30)))) continue;
      const kind = kindOf(fold(said));
      // Forms print their password rules before anything is wrong.
      if ((looks || (kind && kind !== 'password_rule' && kind !== 'taken')) && visible(el)) errors.push({ el, text: said, kind });
    }
    errors = errors.filter((a) => !errors.some((b) => a !== b && (usherDom.contains(a.el, b.el) ? b.kind || !a.kind : usherDom.contains(b.el, a.el) && b.kind && !a.kind)));
    for (const { el } of usherBoxes.live()) {
      const said = attr(el, 'aria-invalid') === 'true' && (usherDom.referenced(el, 'aria-errormessage') || usherDom.referenced(el, 'aria-describedby'));
      if (said) errors.push({ el, text: said, kind: kindOf(fold(said)) });
    }
    return [...new Map(errors.map((error) => [error.text, { text: error.text, kind: error.kind }])).values()];
  }

  /** Where the page says that a one-time code comes from. @returns {'totp' | 'email' | 'sms' | ''} */
  function codeSource() {
    const fields = usherBoxes.live();
    const said = [...statements().map(({ own }) => own), ...fields.map((field) => field.shown), ...fields.map((field) => field.coded)];
    /** @param {string} words */
    const source = (words) => {
      if (tells(words, 'fromApp')) return 'totp';
      if (!tells(words, 'sent') && !says(words, 'code', 'oneTime')) return '';
      if (words.includes('@')) return 'email';
      if (tells(words, 'fromText')) return 'sms';
      return says(words, 'email') ? 'email' : says(words, 'phone') && tells(words, 'sent') ? 'sms' : '';
    };
    return said.map(source).find(Boolean) ?? '';
  }

  /** Whether the page only says to go and read one's mail. */
  function mailSent() {
    if (!page().brief || usherBoxes.live().some((field) => field.meaning === 'password')) return false;
    const asksAddress = usherBoxes.live().some((field) => field.meaning === 'email');
    return statements().some(({ own }) => tells(own, 'mailSent') && !(asksAddress && / (ll|will|to) (send|e ?mail) /.test(own)));
  }

  /**
   * A page that is little but a question, which a site may put between a password and a session.
   * @returns {{boxes: HTMLElement[], button: HTMLElement | undefined} | null}
   */
  function gate() {
    const { scope, words, heading } = page();
    const fields = words.length < 600 ? usherBoxes.live().filter((field) => field.meaning !== 'search') : [];
    if (words.length < 600 && tells(heading, 'secondStep')) return { boxes: [], button: undefined };
    if (!fields.length || fields.length > 3) return null;
    const button = usherButtons.within(scope).find(({ el, shown }) => tells(shown, 'onward') && visible(el))?.el;
    const renews = fields.some((field) => field.meaning === 'password') && (tells(words, 'expired') || says(heading, 'password'));
    return button || renews ? { boxes: fields.map((field) => field.el), button } : null;
  }

  /** Whether a spinner or a progress bar without an end is showing. */
  function busy() {
    const marks = all(`[aria-busy=true],[role=progressbar]:not([aria-valuenow]),progress:indeterminate`);
    const spinners = usherDom.named(/spin|loading|loader/i).slice(0, 50);
    const turns = (/** @type {HTMLElement} */ el) =>
      Element.prototype.getAnimations.call(el, { subtree: true }).some((a) => a.playState === 'running' && a.effect?.getTiming().iterations === Infinity);
    const names = (/** @type {HTMLElement} */ el) => /(^|[\s_-])spinner($|\s)/i.test(attr(el, 'class')) || tells(fold(text(el, 40)), 'waiting', 'loading');
    const { words } = page();
    if (/^[0-5]\b.*url=/i.test(attr(all('meta[http-equiv=refresh i]')[0] ?? document.documentElement, 'content'))) return true;
    if (words.length < 40 && tells(words, 'loading')) return true;
    return marks.some(visible) || spinners.some((el) => usherDom.drawn(el) && !usherDom.matches(el, 'html,body') && (turns(el) || names(el)) && visible(el));
  }

  return { page, statements, busy, challenge, alerts, codeSource, mailSent, gate };
})();
