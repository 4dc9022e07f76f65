// Divides a page's boxes into the forms that a person sees, which need not be its <form> elements.
var usherGroups = (() => {
  const { parent, contains } = usherDom;
  const { says } = usherWords;

  /**
   * @typedef {ReturnType<typeof usherBoxes.live>[number]} Field
   * @typedef {ReturnType<typeof usherButtons.describe>} Button
   * @typedef {object} Group
   * @property {Field[]} fields
   * @property {HTMLElement} root The smallest element that holds its boxes and their button.
   * @property {HTMLElement} area The widest near it that holds no other form, where its heading and links are.
   * @property {HTMLFormElement | null} form Its <form>, unless it shares that with others.
   * @property {Button[]} buttons
   */

  const REGION = 'header,nav,footer,aside,dialog,[role=dialog],[role=banner],[role=navigation],[role=contentinfo],[role=tabpanel]';

  /** @param {Field} field */
  const isPassword = (field) => field.meaning === 'password';

  /** @param {HTMLElement} first @param {HTMLElement} last */
  function around(first, last) {
    let at = parent(first);
    while (at && !contains(at, last)) at = parent(at);
    return at ?? document.documentElement;
  }

  /** Whether a button that ends a form stands between two boxes. @param {Field} a @param {Field} b @param {boolean} loose */
  function buttonBetween(a, b, loose) {
    const buttons = usherButtons.within(around(a.el, b.el));
    if (!buttons.length) return false;
    const order = usherDom.inOrder([a.el, b.el, ...buttons.map((button) => button.el)]);
    return order.slice(order.indexOf(a.el) + 1, order.indexOf(b.el)).map(usherButtons.describe).some((button) => {
      if (button.href || usherButtons.sideways(button) || usherDom.drawn(button.el) !== usherDom.drawn(a.el)) return false;
      if (says(button.shown, 'login', 'signup', 'search', 'outreach')) return true;
      if (says(button.shown, 'destructive', 'code')) return false;
      return loose && button.shown.length > 2 && usherDom.matches(button.el, usherButtons.NATIVE);
    });
  }

  /** Cuts the boxes of one <form>, or of none, where one form ends and the next begins. @param {Field[]} fields @param {boolean} formless */
  function cut(fields, formless) {
    /** @type {Field[][]} */
    const runs = [];
    fields.forEach((field, i) => {
      const run = runs[runs.length - 1];
      if (!run) return void runs.push([field]);
      const previous = fields[i - 1];
      const coming = fields.slice(i).find(isPassword);
      const twoPasswords = coming !== undefined && run.some((f) => isPassword(f) && !f.hidden);
      const starts = twoPasswords && isPassword(previous) && !field.hidden && usherBoxes.identity(field) >= 0 && !says(coming.words, 'repeat');
      const moved = usherDom.closest(field.el, REGION) !== usherDom.closest(previous.el, REGION);
      // A "Next" button parts an identifier from its password without ending the form.
      const completes = isPassword(field) && !run.some(isPassword);
      const repeats = isPassword(field) && isPassword(previous) && !formless;
      if (!completes && !repeats && (starts || moved || buttonBetween(previous, field, formless || twoPasswords))) runs.push([field]);
      else run.push(field);
    });
    return runs;
  }

  /** @param {Field[]} fields @param {HTMLFormElement | null} form @param {Field[]} others @param {boolean} layout @returns {Group} */
  function place(fields, form, others, layout) {
    const boxes = fields.map((field) => field.el);
    /** The next element out, unless that takes in another form. @param {HTMLElement} el */
    const wider = (el) => {
      const up = parent(el);
      return up && up !== document.documentElement && !others.some((other) => contains(up, other.el)) ? up : null;
    };
    const inner = around(boxes[0], boxes[boxes.length - 1]);
    let root = form && contains(form, inner) ? form : inner;
    let buttons = usherButtons.within(root);
    let top = usherButtons.best(buttons, boxes, { kind: '', layout });
    for (let at = wider(root), steps = 0; at && steps < 10 && top.score < 5; at = wider(at), steps++) {
      const more = usherButtons.within(at);
      const found = more.length > buttons.length ? usherButtons.best(more, boxes, { kind: '', layout }) : top;
      if (found.score > top.score) [root, buttons, top] = [at, more, found];
      if (more.length > 60 || usherDom.matches(at, REGION)) break;
    }
    let area = root;
    for (let at = wider(area), steps = 0; at && steps < 6 && !usherDom.matches(area, REGION); at = wider(at), steps++) {
      if (usherDom.all('a', at).length > 20) break;
      area = at;
    }
    if (form && top.score < 5) {
      buttons = [...buttons, ...usherDom.all('[form]').filter((el) => usherButtons.sends(el) === form).map(usherButtons.describe)];
    }
    if (top.score < 3) buttons = [...buttons, ...usherButtons.improvised(area)];
    return { fields, root, area, form, buttons };
  }

  /** @param {Field[]} fields @param {boolean} layout @returns {Group[]} */
  function of(fields, layout) {
    /** @type {Map<HTMLElement | null, Field[]>} */
    const owners = new Map();
    for (const field of fields) {
      const owner = field.el.form ?? usherDom.closest(field.el, 'form');
      owners.set(owner, [...(owners.get(owner) ?? []), field]);
    }
    return [...owners].flatMap(([owner, owned]) => {
      const runs = cut(owned, !owner);
      // A form round the whole page says nothing of the boxes in it.
      const own = owner instanceof HTMLFormElement && runs.length === 1 && usherDom.all('a', owner).length < 25;
      return runs
        .filter((run) => run.some((field) => field.meaning !== 'search'))
        .map((run) => {
          const others = fields.filter((field) => !run.includes(field) && (!field.hidden || run[0].hidden));
          const kept = run.filter((field) => field.meaning !== 'search' || run[run.indexOf(field) + 1]?.meaning === 'password');
          return place(kept, own ? owner : null, others, layout);
        });
    });
  }

  return { of };
})();
