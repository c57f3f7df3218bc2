// Plays a recording or an example. The daemon converts it a few seconds at a time, and only where it is
// watched, so a long recording starts and seeks as quickly as a short one.

import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { pause } from "./live.js";
import { notice } from "./widgets.js";

const SEGMENTS_AHEAD = 4;
const KEEP_S = 90;
const [FIRST_RETRY_MS, LAST_RETRY_MS] = [500, 10000];
const GROWTH_S = 0.5;

/**
 * Returns an element that holds a `video`, and that stops when `signal` aborts. Its
 * `play(path, startS)` starts a file, and its `onfinish` is called at the end of one.
 */
export function player(poster, signal) {
  const video = h("video", { controls: true, playsInline: true, poster });
  video.disableRemotePlayback = true; // Safari's ManagedMediaSource demands it
  const problem = h("div");
  const element = h("div.player", null, video, problem);
  let file = new AbortController();
  element.play = (path, startS) => {
    file.abort();
    file = new AbortController();
    const stop = AbortSignal.any([signal, file.signal]);
    const tell = (message, kind) => stop.aborted || fill(problem, message && notice(message, kind));
    const fail = (error) => tell(error.message);
    const read = (address, as = "json") => persist(address, as, tell, stop);
    const goOn = async () => {
      const { duration_s: nowS } = await read(`${path}/playback`);
      if (nowS > video.duration + GROWTH_S) element.play(path, video.duration);
      else await element.onfinish?.(read);
    };
    video.onerror = () => tell("This browser could not play it. Download it instead.");
    video.onended = () => goOn().catch(fail);
    play(video, path, startS, read, stop).catch(fail);
  };
  return element;
}

/** Asks until there is an answer, unless what is asked for is gone. */
async function persist(path, as, tell, signal) {
  for (let waitMs = FIRST_RETRY_MS; ; waitMs = Math.min(2 * waitMs, LAST_RETRY_MS)) {
    try {
      const body = await (await request(path, { signal }))[as]();
      tell(null);
      return body;
    } catch (error) {
      if (signal.aborted || [401, 404].includes(error.status)) throw error;
      tell(`Trying again: ${error.message}`, "warn");
      await pause(waitMs, signal);
    }
  }
}

async function play(video, path, startS, read, signal) {
  const Source = window.MediaSource ?? window.ManagedMediaSource;
  const plan = await read(`${path}/playback`);
  if (!Source?.isTypeSupported(plan.media_type)) {
    throw new Error("This browser cannot play H.264 and AAC. Download the recording instead.");
  }
  const source = new Source();
  video.src = URL.createObjectURL(source);
  await next(source, ["sourceopen"], signal);
  URL.revokeObjectURL(video.src);
  const buffer = source.addSourceBuffer(plan.media_type);
  source.duration = plan.duration_s;
  video.currentTime = Math.max(0, Math.min(startS, plan.duration_s - 1));
  video.play().catch(() => {}); // where autoplay is forbidden, the controls remain
  while (!signal.aborted) {
    const index = missingSegment(video, buffer, plan);
    if (index === null) {
      await next(video, ["timeupdate", "seeking", "waiting"], signal);
      continue;
    }
    const bytes = await read(`${path}/playback/${index}`, "arrayBuffer");
    await forgetDistant(video, buffer, signal);
    buffer.timestampOffset = index * plan.segment_s;
    buffer.appendBuffer(bytes);
    await next(buffer, ["updateend"], signal);
    if (!isBuffered(buffer, plan, index)) throw new Error("This part is damaged.");
    if (index === plan.segments - 1) source.endOfStream();
  }
}

function missingSegment(video, buffer, plan) {
  const first = Math.floor(video.currentTime / plan.segment_s);
  for (let index = first; index < Math.min(plan.segments, first + SEGMENTS_AHEAD); index++) {
    if (!isBuffered(buffer, plan, index)) return index;
  }
  return null;
}

function isBuffered({ buffered }, plan, index) {
  const slackS = 0.1;
  const start = index * plan.segment_s + slackS;
  const end = Math.min(plan.duration_s, (index + 1) * plan.segment_s) - slackS;
  for (let range = 0; range < buffered.length; range++) {
    if (buffered.start(range) <= start && end <= buffered.end(range)) return true;
  }
  return false;
}

/** Browsers hold only so much video, and a phone very little. */
async function forgetDistant(video, buffer, signal) {
  const now = video.currentTime;
  for (const [start, end] of [
    [0, now - KEEP_S],
    [now + KEEP_S, video.duration],
  ]) {
    if (end <= start) continue;
    buffer.remove(start, end);
    await next(buffer, ["updateend"], signal);
  }
}

/** Waits for the next of some events. */
function next(target, types, signal) {
  signal.throwIfAborted();
  const done = new AbortController();
  return new Promise((resolve, reject) => {
    for (const type of types) target.addEventListener(type, resolve, { signal: done.signal });
    signal.addEventListener("abort", () => reject(signal.reason), { signal: done.signal });
  }).finally(() => done.abort());
}
