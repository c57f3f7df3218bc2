// Plays a recording. The daemon converts it a few seconds at a time, and only where it is
// watched, so a long recording starts and seeks as quickly as a short one.

import { get, request } from "./api.js";
import { fill, h } from "./dom.js";
import { notice } from "./widgets.js";

const SEGMENTS_AHEAD = 4;
const KEEP_S = 90;

/** Returns an element that holds a `video`. It stops when `signal` aborts. */
export function player(recordingId, startS, poster, signal) {
  const video = h("video", { controls: true, playsInline: true, poster });
  video.disableRemotePlayback = true; // Safari's ManagedMediaSource demands it
  const problem = h("div");
  const fail = (message) => signal.aborted || fill(problem, notice(message));
  video.onerror = () => fail("This browser could not play the recording. Download it instead.");
  play(video, `api/recordings/${recordingId}`, startS, signal).catch((error) => {
    fail(error.message);
  });
  return h("div.player", null, video, problem);
}

async function play(video, path, startS, signal) {
  const Source = window.MediaSource ?? window.ManagedMediaSource;
  const plan = await get(`${path}/playback`, {}, signal);
  if (!Source?.isTypeSupported(plan.media_type)) {
    throw new Error("This browser cannot play H.264 video. Download the recording instead.");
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
    const segment = await request(`${path}/playback/${index}`, { signal });
    const bytes = await segment.arrayBuffer();
    await forgetDistant(video, buffer, signal);
    buffer.timestampOffset = index * plan.segment_s;
    buffer.appendBuffer(bytes);
    await next(buffer, ["updateend"], signal);
    if (!isBuffered(buffer, plan, index)) throw new Error("This part of the recording is damaged.");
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
