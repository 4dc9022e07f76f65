// What `usher detect` prints: the detector's forms, with elements named by their place in the document.
var usherReport = (() => {
  /** Replaces the document with a saved page, less whatever would load, navigate or outlast it. @param {string} html */
  function show(html) {
    const saved = Document.parseHTMLUnsafe(html);
    for (const el of saved.querySelectorAll('meta,base,link,iframe,frame,img,object,embed,video,audio,source')) {
      for (const name of ['http-equiv', 'href', 'srcdoc', 'srcset', 'data']) el.removeAttribute(name);
      // The detector reads a picture's address, and no picture can load.
      if (el.localName !== 'img') el.removeAttribute('src');
    }
    document.documentElement.replaceWith(saved.documentElement);
  }

  /** @param {boolean} layout */
  function forms(layout) {
    const inputs = usherDom.all('input');
    return usherDetect.forms({ layout }).map(({ kind, fields, submit }) => ({
      kind,
      fields: fields.filter(({ role }) => role).map(({ el, role }) => ({ index: inputs.indexOf(el), name: el.name, role })),
      submit: submit && { element: usherDom.all('*').indexOf(submit), label: usherDom.label(submit) },
    }));
  }

  return { show, forms };
})();
