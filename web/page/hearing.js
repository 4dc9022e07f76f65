// Hears what one document plays: its Web Audio graphs, and its media elements,
// which is also where WebRTC's remote tracks come out. See audio.js.
var usherHearing = (() => {
  /** @typedef {{level: number, input?: MediaStreamAudioSourceNode, gain?: GainNode}} Heard */

  const { connect, disconnect } = /** @type {Record<string, Function>} */ (/** @type {unknown} */ (AudioNode.prototype));
  /** @type {Map<MediaStreamTrack, Heard>} Every track is a copy of usher's own. */
  const tracks = new Map();
  /** @type {VoiceCall | undefined} */
  let call;
  /** @type {MediaStreamAudioDestinationNode | undefined} Made on first use, so that a silent frame costs nothing. */
  let mix;

  /**
   * Sends the mix in frames of 40 ms, but for silent ones. A track processor
   * queues while the page is busy and, unlike a worklet, needs nothing of its CSP.
   * @param {MediaStreamTrack} track
   * @param {VoiceCall} to
   */
  async function pump(track, to) {
    const Processor = Reflect.get(globalThis, "MediaStreamTrackProcessor");
    const reader = new Processor({ track, maxBufferSize: 1000 }).readable.getReader();
    const frame = new Int16Array(to.rate / 25);
    for (let filled = 0, read = await reader.read(); !read.done; read = await reader.read()) {
      const samples = new Float32Array(read.value.numberOfFrames);
      read.value.copyTo(samples, { planeIndex: 0, format: "f32-planar" });
      read.value.close();
      for (const sample of samples) {
        frame[filled++] = Math.round(Math.max(-1, Math.min(1, sample)) * 32767);
        if (filled < frame.length) continue;
        filled = 0;
        if (frame.some(Boolean)) to.send(`heard ${btoa(String.fromCharCode(...new Uint8Array(frame.buffer)))}`);
      }
    }
  }

  /**
   * @param {MediaStreamTrack} track
   * @param {number} level
   */
  function hear(track, level) {
    const heard = tracks.get(track) ?? { level };
    tracks.set(track, Object.assign(heard, { level }));
    const to = call;
    if (!to) return;
    try {
      if (!mix) {
        mix = new MediaStreamAudioDestinationNode(usherAudio.silentContext(to.rate), { channelCount: 1 });
        pump(mix.stream.getTracks()[0], to).catch(() => to.send("capture_failed"));
      }
      if (heard.gain?.context !== mix.context) {
        const context = /** @type {AudioContext} */ (mix.context);
        heard.input = context.createMediaStreamSource(new MediaStream([track]));
        heard.gain = context.createGain();
        connect.call(connect.call(heard.input, heard.gain), mix);
      }
      heard.gain.gain.value = level;
    } catch {
      to.send("capture_failed");
    }
  }

  /** @param {MediaStreamTrack} track */
  function forget(track) {
    tracks.get(track)?.gain?.disconnect();
    tracks.delete(track);
    track.stop();
  }

  /** Repeats on a tap every connection to a context's speakers. */
  function hearGraphs() {
    /** @type {WeakMap<AudioDestinationNode, MediaStreamAudioDestinationNode>} */
    const taps = new WeakMap();
    usherAudio.wrap(AudioNode.prototype, "connect", (node, [to, output], native) => {
      const result = native();
      const context = node.context;
      if (to !== context.destination || !(context instanceof AudioContext) || context.state === "closed") return result;
      if (!taps.has(to)) {
        const tap = context.createMediaStreamDestination();
        const [track] = tap.stream.getTracks();
        taps.set(to, tap);
        hear(track, 1);
        context.addEventListener("statechange", () => context.state === "closed" && forget(track));
      }
      connect.call(node, taps.get(to), output);
      return result;
    });
    usherAudio.wrap(AudioNode.prototype, "disconnect", (node, [from, ...output], native) => {
      native();
      try {
        if (taps.has(from)) disconnect.call(node, taps.get(from), ...output);
      } catch {
        // The node was connected before the first call began.
      }
    });
  }

  /** @type {WeakMap<HTMLMediaElement, () => void>} How to bring each known element up to date. */
  const elements = new WeakMap();
  /** @type {WeakSet<HTMLMediaElement>} These sound only through a graph. */
  const routed = new WeakSet();
  /** @type {WeakMap<HTMLMediaElement, MediaStream>} An element feeds only its newest capture, so the page's own is shared. */
  const captures = new WeakMap();

  /** @param {HTMLMediaElement} element */
  function capture(element) {
    try {
      const stream = /** @type {MediaStream} */ (Reflect.get(element, "captureStream").call(element));
      const dropVideo = () => stream.getVideoTracks().forEach((track) => track.stop());
      stream.addEventListener("addtrack", dropVideo);
      dropVideo();
      return stream;
    } catch {
      return undefined; // encrypted media, and another origin's without CORS, are closed to script
    }
  }

  /** @param {unknown} element */
  function follow(element) {
    if (!(element instanceof HTMLMediaElement) || elements.has(element)) return;
    /** @type {Map<MediaStreamTrack, MediaStreamTrack>} The element's tracks, and usher's copies. */
    const copies = new Map();
    // One capture follows an element from file to file. Older Chromium leaves it empty when a file is played again.
    let ended = false;
    const stream = () => {
      if (element.srcObject instanceof MediaStream) return element.srcObject;
      if (element.paused || !element.readyState) return captures.get(element);
      if (ended && element.currentTime > 0) {
        ended = false;
        if (!captures.get(element)?.active) captures.delete(element);
      }
      return captures.get(element) ?? capture(element);
    };
    const update = () => {
      const source = routed.has(element) ? undefined : stream();
      source?.addEventListener("addtrack", update);
      source?.addEventListener("removetrack", update);
      const live = element.paused ? [] : (source?.getAudioTracks() ?? []).filter((track) => track.readyState === "live");
      // A capture gains a track for each file that the element loads, and keeps the old ones.
      const playing = source === captures.get(element) ? live.slice(-1) : live;
      for (const [track, copy] of copies) {
        if (!playing.includes(track) && copies.delete(track)) forget(copy);
      }
      for (const track of playing) {
        const copy = copies.get(track) ?? track.clone();
        copies.set(track, copy);
        copy.enabled = track.enabled;
        hear(copy, element.muted ? 0 : element.volume);
      }
    };
    elements.set(element, update);
    // Nothing reports a track that script adds or disables, so timeupdate stands in.
    for (const type of ["playing", "pause", "emptied", "volumechange", "timeupdate"]) element.addEventListener(type, update);
    element.addEventListener("ended", () => (ended = true), true);
    update();
  }

  /** @param {Event} event */
  const followTarget = (event) => follow(event.target);

  /**
   * Media events leave no shadow root, so each root needs a listener.
   * @param {Document | ShadowRoot} root
   */
  function followWithin(root) {
    root.addEventListener("play", followTarget, true);
    for (const element of root.querySelectorAll("*")) {
      follow(element);
      if (element.shadowRoot) followWithin(element.shadowRoot);
    }
  }

  function hearElements() {
    followWithin(document);
    usherAudio.wrap(Element.prototype, "attachShadow", (_host, _args, native) => {
      const root = native();
      followWithin(root);
      return root;
    });
    usherAudio.wrap(HTMLMediaElement.prototype, "captureStream", (element, _args, native) => captures.set(element, native()).get(element));
    // An element outside the document plays too, by either of these.
    /** @type {Parameters<typeof usherAudio.wrap>[2]} */
    const following = (element, _args, native) => (follow(element), native());
    usherAudio.wrap(HTMLMediaElement.prototype, "play", following);
    const autoplay = Object.getOwnPropertyDescriptor(HTMLMediaElement.prototype, "autoplay") ?? {};
    usherAudio.wrap(autoplay, "set", following);
    Object.defineProperty(HTMLMediaElement.prototype, "autoplay", autoplay);

    /** @param {MediaElementAudioSourceNode} node */
    const route = (node) => {
      routed.add(node.mediaElement);
      elements.get(node.mediaElement)?.();
      return node;
    };
    usherAudio.wrap(AudioContext.prototype, "createMediaElementSource", (_context, _args, native) => route(native()));
    globalThis.MediaElementAudioSourceNode = new Proxy(MediaElementAudioSourceNode, {
      construct: (type, args, derived) => route(Reflect.construct(type, args, derived)),
    });
  }

  function stop() {
    mix?.stream.getTracks()[0].stop();
    /** @type {AudioContext | undefined} */ (mix?.context)?.close();
    call = mix = undefined;
  }

  function install() {
    hearGraphs();
    hearElements();
    return {
      /** @param {VoiceCall} next */
      start(next) {
        stop();
        call = next;
        for (const [track, { level }] of tracks) hear(track, level);
      },
      stop,
    };
  }

  return { install };
})();
