// Writes one document as a compact outline, in one pass: its text, and a line with a ref for each control.
//
//   form "Sign in"
//    textbox "Email" [e1] = "ada@example.test"
//    checkbox "Remember me" [e2] checked
//    "Forgot it?" [e3]
//
// A name with no role is a link. It needs dom.js, roles.js and refs.js.
// A frame is a line `iframe "Title" [e4]`; its content is the caller's to add.
var usherSnapshot = (() => {
  const { attr, tag, matches, shadowOf } = usherDom;
  const { PRESSED, FIELDS, GROUPS, impliedRole, hint } = usherRoles;
  /** @type {(node: Node) => Node | null} */
  const firstChild = Function.prototype.call.bind(/** @type {() => Node} */ (Object.getOwnPropertyDescriptor(Node.prototype, 'firstChild')?.get));
  /** @type {(node: Node) => Node | null} */
  const nextSibling = Function.prototype.call.bind(/** @type {() => Node} */ (Object.getOwnPropertyDescriptor(Node.prototype, 'nextSibling')?.get));

  const UNREAD = new Set(['script', 'style', 'noscript', 'template', 'head', 'defs', 'title', 'desc', 'datalist']);
  const PHRASES = new Set(['span', 'strong', 'b', 'i', 'em', 'small', 'code', 'time', 'svg', 'a']);
  const MAX_OPTIONS = 30;
  const MAX_VALUE = 1000;
  /** A clickable thing with more text than this is a part of the page, not a label. */
  const MAX_NAME = 200;

  /** @param {string} text */
  const tidy = (text) => text.replace(/\s+/g, ' ').trim();
  /** @param {string} name */
  const quoted = (name) => (name ? ` ${JSON.stringify(name)}` : '');
  /** Most controls are links, so theirs is the role that goes unsaid. @param {string} role @param {string} name */
  const titled = (role, name) => (role === 'link' && name ? JSON.stringify(name) : role + quoted(name));
  /** A page's text must not read as a control's line. @param {string} text */
  const inert = (text) => text.replace(/\[((?:f\d+)?e\d+)\]/g, '($1)');

  /** The words that a style sheet draws in an element; an icon font's glyph is none. @param {Element} el */
  function styled(el) {
    const drawn = ['::before', '::after'].map((side) => /^"(.*)"$/.exec(getComputedStyle(el, side).content)?.[1] ?? '');
    return tidy(drawn.join(' ').replace(/\p{Co}/gu, ''));
  }

  /** Whether an element is a block only because it stands in a flex row. @param {Element} el @param {string} name its tag */
  function phrase(el, name) {
    const parent = name.includes('-') && usherDom.parent(el);
    if (!parent) return PHRASES.has(name);
    const { display, flexDirection } = getComputedStyle(parent);
    return display.endsWith('flex') && flexDirection === 'row';
  }

  /** What follows a field's ref: its value and its options. @param {Element} el */
  function contents(el) {
    let value = usherRoles.value(el);
    if (usherRoles.secret(el)) return value ? ' = ••••' : '';
    if (value.length > MAX_VALUE) value = `${value.slice(0, MAX_VALUE)}… (${value.length} characters)`;
    const held = value && ` =${quoted(value)}`;
    if (!(el instanceof HTMLSelectElement)) return held;
    const labels = [...el.options].map((o) => o.label);
    const more = labels.length > MAX_OPTIONS ? `|… ${labels.length - MAX_OPTIONS} more` : '';
    return `${held} of ${labels.slice(0, MAX_OPTIONS).join('|')}${more}`;
  }

  /** One pass over a document. */
  class Outline {
    /** @type {string[]} */
    lines = [];
    /** @type {{line: number, ref: string, lazy: boolean}[]} */
    frames = [];
    /** Elements that may hide a closed shadow root. @type {Element[]} */
    opaque = [];
    /** Text that waits for its line to end. */
    text = '';
    /** The name of the control or heading being read, or null outside one. @type {string | null} */
    name = null;
    /** Whether a picture has added to the name: it often repeats the word beside it. */
    pictured = false;
    muted = false;
    indent = '';
    /** Whether the next line starts a row or a list item. */
    bullet = false;

    /** @param {{depth?: number, boxes?: boolean}} options */
    constructor({ depth, boxes }) {
      this.depth = depth || Infinity;
      this.boxes = boxes;
    }

    /** @param {string} line */
    push(line) {
      this.lines.push((this.bullet ? `${this.indent.slice(1)}* ` : this.indent) + line);
      this.bullet = false;
    }

    flush() {
      if (!this.text) return;
      // A vertical tab ends a table cell. An empty cell keeps its place, or the rest would be read under the wrong headings.
      const cells = this.text.split('\v').map(tidy);
      const line = tidy(cells.slice(this.bullet || cells[0] ? 0 : 1, cells.findLastIndex(Boolean) + 1).join(' | '));
      this.text = '';
      if (/[^\s|·•,./:()]/.test(line)) this.push(inert(line));
    }

    /** @param {string} text */
    add(text) {
      if (this.muted) return;
      if (this.name === null) this.text += text;
      else this.name += text;
    }

    /** Ends a line of text. Inside a name, or where a flex box made a block of a word, it only parts words. @param {boolean} word */
    gap(word) {
      if (this.name === null && !word) this.flush();
      else this.add(' ');
    }

    /** @param {Element} el */
    ref(el) {
      const ref = ` [${usherRefs.refOf(el)}]`;
      if (!this.boxes) return ref;
      const { x, y, width, height } = usherDom.box(el);
      return `${ref} [box=${[x, y, width, height].map(Math.round)}]`;
    }

    /** @param {Element} el @param {string} name @param {boolean} shown @param {boolean} pointer */
    children(el, name, shown, pointer) {
      const assigned = el instanceof HTMLSlotElement ? el.assignedNodes() : null;
      const shut = el instanceof HTMLDetailsElement && !el.open;
      if (assigned?.length) {
        for (const node of assigned) this.node(node, shown, pointer);
        return;
      }
      const shadow = shadowOf(el);
      let node = firstChild(shadow ?? el);
      if (!shadow && (name.includes('-') || (!node && name === 'div' && el.clientHeight > 8))) this.opaque.push(el);
      for (; node; node = nextSibling(node)) {
        if (!shut || (node instanceof Element && tag(node) === 'summary')) this.node(node, shown, pointer);
      }
    }

    /** @param {Node} node @param {boolean} shown @param {boolean} pointer */
    node(node, shown, pointer) {
      if (node instanceof Element) this.element(node, pointer);
      else if (shown && node instanceof Text) this.add(node.data);
    }

    /** @param {Element} el @param {boolean} inPointer whether a pointer cursor would only be inherited */
    element(el, inPointer) {
      const name = tag(el);
      if (UNREAD.has(name)) return;
      if (name === 'area') return void (usherRoles.imageOf(el) && this.push(titled('link', usherDom.label(el) || hint(el)) + this.ref(el)));
      const style = getComputedStyle(el);
      const display = style.display;
      if (display === 'none') return;
      const block = !display.startsWith('inline') && display !== 'contents';
      let mute = false;
      if (matches(el, '[inert],[hidden=until-found],[aria-hidden=true]')) {
        if (!matches(el, '[aria-hidden=true]:not([inert])')) return;
        mute = this.name !== null; // an icon font's letters are no part of a name
      }
      if (block && style.overflowY !== 'visible' && !el.clientHeight && !matches(el, 'html,body,input')) return this.escaped(el);
      const shown = style.visibility === 'visible';
      const pointer = inPointer || style.cursor === 'pointer';
      const read = () => this.children(el, name, shown, pointer);
      const inside = mute ? () => this.silently(read) : read;

      let role = shown ? usherRoles.role(el, name) : '';
      if (shown && name === 'label' && this.label(/** @type {HTMLLabelElement} */ (el))) return this.silently(() => this.children(el, name, true, true));
      if (shown && !PRESSED.has(role) && !FIELDS.has(role) && role !== 'iframe') {
        role = impliedRole(el, pointer && !inPointer && this.name === null) || role;
      }
      if (PRESSED.has(role) || FIELDS.has(role)) return this.control(el, role, name);
      if (role || name === 'br' || name === 'pre') return this.part(el, role || name, inside);
      if (name === 'svg' && this.name !== null) this.add(` ${attr(el, 'aria-label')} `);
      if (shown && (name === 'del' || name === 's') && el.textContent?.trim()) return this.struck(inside);
      if (!block) return inside();
      const word = phrase(el, name);
      this.gap(word);
      inside();
      this.gap(word);
    }

    /** An old price must not read as the price. @param {() => void} inside */
    struck(inside) {
      this.add('~~');
      inside();
      this.add('~~');
    }

    /** A box with no height hides what is in it, except what is positioned from outside it, as dialogs and menus are. @param {Element} box @param {Element} el */
    escaped(box, el = box) {
      for (const child of usherDom.children(el)) {
        if (!(child instanceof HTMLElement) || matches(child, '[inert]')) continue;
        const { display, position } = getComputedStyle(child);
        if (/fixed|absolute/.test(position) && !usherDom.contains(box, child.offsetParent)) this.element(child, false);
        else if (display !== 'none') this.escaped(box, child);
      }
    }

    /** Whether a label's text is said by its control's line. One whose control is not drawn stands in for it. @param {HTMLLabelElement} el */
    label(el) {
      const control = el.control;
      if (!control) return false;
      if (usherDom.drawn(control)) return !matches(control, '[aria-label],[aria-labelledby]');
      if (!matches(control, '[type=checkbox],[type=radio],[type=file]')) return false;
      this.control(control, usherRoles.role(control), 'input');
      return true;
    }

    /** Leaves out the text of what is inside, but not its controls. @param {() => void} inside */
    silently(inside) {
      const muted = this.muted;
      this.muted = true;
      inside();
      this.muted = muted;
    }

    /** Reads an element's text as a name; controls inside it still get their lines. @param {() => void} inside */
    naming(inside) {
      const [outer, muted] = [this.name, this.muted];
      [this.name, this.muted] = ['', false];
      this.pictured = false;
      this.indent += ' ';
      inside();
      this.indent = this.indent.slice(1);
      const name = tidy(this.name).replace(/^(.+) \1$/, (both, one) => (this.pictured ? one : both));
      [this.name, this.muted] = [outer, muted];
      return name;
    }

    /** @param {Element} el @param {string} role @param {string} name its tag */
    control(el, role, name) {
      this.flush();
      const ref = this.ref(el) + usherRoles.states(el);
      const inside = () => this.children(el, name, true, true);
      if (name === 'input' || name === 'select' || name === 'textarea') {
        return this.push(role + quoted(usherDom.label(el) || hint(el)) + ref + (FIELDS.has(role) ? contents(el) : ''));
      }
      const given = matches(el, '[aria-label],[aria-labelledby]') ? usherDom.referenced(el, 'aria-labelledby') || tidy(attr(el, 'aria-label')) : '';
      if (role === 'textbox' || role === 'slider' || role === 'spinbutton') {
        return this.push(role + quoted(given || attr(el, 'aria-placeholder') || hint(el)) + ref + contents(el));
      }
      const at = this.lines.length;
      if (role === 'listbox' || (firstChild(el) !== el.lastChild && (el.textContent ?? '').length > MAX_NAME && usherDom.text(el, MAX_NAME + 2).length > MAX_NAME)) {
        this.push(role + quoted(given) + ref);
        return this.nested(() => this.children(el, name, true, getComputedStyle(el).cursor === 'pointer'));
      }
      this.push('');
      const shows = this.naming(inside);
      const wraps = role === 'clickable' && !shows && !given && this.lines.length > at + 1 && !(Number(this.frames.at(-1)?.line) > at);
      if (wraps && !matches(el, '[onclick],[title]')) {
        // It only passes its pointer on to the controls inside it.
        const [start, ...inner] = this.lines.splice(at);
        return void this.lines.push(...inner.map((line, i) => (i ? line.slice(1) : start + line.trimStart())));
      }
      const also = given && shows && el.textContent?.trim() && !given.toLowerCase().includes(shows.toLowerCase()) ? ` =${quoted(shows)}` : '';
      const title = given || shows || styled(el) || hint(el);
      this.lines[at] += titled(role, title) + ref + also;
      if (this.lines.length === at + 1) this.absorbPicture(title);
    }

    /** Drops a picture just before the last line if it has the same name, as an avatar beside its owner has. @param {string} title */
    absorbPicture(title) {
      const [before, last] = this.lines.slice(-2);
      const lead = [this.indent, `${this.indent.slice(1)}* `].find((start) => before === `${start}img${quoted(title)}`);
      if (lead !== undefined && !/^ *\* /.test(last)) this.lines.splice(-2, 2, lead + last.trimStart());
    }

    /** Indents what is inside, down to the depth that was asked for. @param {() => void} inside */
    nested(inside) {
      this.indent += ' ';
      if (this.indent.length < this.depth) inside();
      else this.push('…');
      this.flush();
      this.indent = this.indent.slice(1);
    }

    /** Anything with a role that is not a control. @param {Element} el @param {string} role @param {() => void} inside */
    part(el, role, inside) {
      const named = () => attr(el, 'aria-label') || attr(el, 'alt') || attr(el, 'title');
      if (role === 'iframe') {
        this.flush();
        this.frames.push({ line: this.lines.length, ref: usherRefs.refOf(el), lazy: matches(el, '[loading=lazy]') });
        return this.push(role + quoted(tidy(named())) + this.ref(el));
      }
      if (this.name !== null) {
        this.pictured ||= role === 'img';
        this.add(role === 'img' ? ` ${named()} ` : ' ');
        inside();
        return this.add(' ');
      }
      if (/cell$|header$/.test(role)) {
        inside();
        return this.add('\v');
      }
      this.flush();
      const at = this.lines.length;
      if (role === 'row' || role === 'listitem') {
        this.bullet = true;
        this.nested(inside);
        this.bullet = false;
      } else if (role === 'heading') {
        this.push('');
        const text = this.naming(inside);
        this.lines[at] += `h${attr(el, 'aria-level') || tag(el).match(/^h(\d)/)?.[1] || 2}${quoted(text)}`;
      } else if (this.depth === Infinity && usherRoles.wrapper(el, role)) {
        inside();
        this.flush();
      } else if (GROUPS.has(role)) {
        this.push(role + quoted(tidy(usherDom.referenced(el, 'aria-labelledby') || named())) + (this.depth < Infinity ? this.ref(el) : ''));
        this.nested(inside);
        if (this.lines.length === at + 1) this.lines.pop();
      } else if (role === 'pre') {
        inside();
        for (const line of this.text.split('\n')) if (line.trim()) this.push(inert(line.trimEnd()));
        this.text = '';
      } else if (role === 'progressbar') {
        this.push(`${role}${quoted(tidy(named()))} = ${attr(el, 'value') || usherRoles.value(el)}`);
      } else if (role === 'img') {
        if (tidy(named())) this.push(role + quoted(tidy(named())));
      } else if (role !== 'br') {
        this.push(role + quoted(tidy(named())) + this.ref(el));
      }
    }
  }

  /** @type {WeakSet<Element>} */
  const suspected = new WeakSet();

  /**
   * Outlines the document, or the part of it that `target` names. `prefix` and `first` are for usherRefs.number, and
   * `next` is the number to pass as `first` next time. `frames` says which lines are frames. `opaque` is set when
   * elements not seen before may hide closed shadow roots, which the caller can have usherDom adopt.
   * @param {{target?: string, depth?: number, boxes?: boolean, prefix?: string, first?: number}} options
   * @returns {{text: string, url: string, title: string, next: number, frames: {line: number, ref: string, lazy: boolean}[], opaque: boolean} | {reason: string, text: string}}
   */
  function take(options = {}) {
    usherRefs.number(options.prefix, options.first);
    const root = options.target ? usherRefs.find(options.target) : (document.body ?? document.documentElement);
    if (root && !(root instanceof Element)) return root;
    const outline = new Outline(options);
    if (root) outline.element(root, false);
    outline.flush();
    const fresh = outline.opaque.filter((el) => !suspected.has(el));
    for (const el of fresh) suspected.add(el);
    const { lines, frames } = outline;
    return { text: lines.join('\n'), url: location.href, title: document.title, next: usherRefs.number(), frames, opaque: fresh.length > 0 };
  }

  /** The text that a person would read in the document or in `target`, a line for each block. @param {string} [target] */
  function read(target) {
    const root = target ? usherRefs.find(target) : (document.body ?? document.documentElement);
    if (root && !(root instanceof Element)) return root;
    if (!root) return { text: '' };
    if (matches(root, 'input,textarea,select')) return { text: usherRoles.secret(root) ? '••••' : usherRoles.value(root) };
    const hosts = new Set();
    for (const shadow of usherDom.roots()) {
      let el = shadow instanceof ShadowRoot ? shadow.host : null;
      for (const slot of shadow instanceof ShadowRoot ? shadow.querySelectorAll('slot') : []) {
        for (let up = /** @type {Element | null} */ (slot); up; up = up.parentElement) hosts.add(up);
      }
      for (; el; el = usherDom.parent(el)) hosts.add(el);
    }
    // innerText knows layout but not shadow roots, so it reads each part that has none.
    /** @param {Node} node @returns {string} */
    const textOf = (node) => {
      if (node instanceof Text) return node.data.replace(/\s+/g, ' ');
      if (!(node instanceof HTMLElement) || !usherDom.drawn(node)) return '';
      const text = hosts.has(node) ? [...usherDom.children(node)].map(textOf).join('') : node.innerText;
      return /^(inline|contents)/.test(getComputedStyle(node).display) ? text : `\n${text}\n`;
    };
    return { text: textOf(root).replace(/[ \t]*\n(\s*\n)?/g, (_, blank) => (blank ? '\n\n' : '\n')).trim() };
  }

  return { take, read };
})();
