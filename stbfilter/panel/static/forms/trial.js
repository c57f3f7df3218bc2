// Trying a filter on the latest recordings.

import { address, get, send } from "../api.js";
import { fill, h } from "../dom.js";
import { check, explain } from "../fields.js";
import { count, dateTime, percent } from "../format.js";
import { badge, button, notice, picture } from "../widgets.js";

const RECORDINGS = 20;

/**
 * `describe()` gives the filter that the fieldset `settings` shows. The results go when the
 * settings change, so that they never stand for others.
 */
export function trialRunner(settings, describe, signal) {
  const results = h("div.stack");
  let running = new AbortController();
  const clear = () => (running.abort(), fill(results));
  settings.addEventListener("input", clear);
  const run = async () => {
    clear();
    running = new AbortController();
    const stop = AbortSignal.any([signal, running.signal]);
    try {
      explain(null, settings);
      check(settings);
      await search(describe(), results, stop);
    } catch (error) {
      if (!stop.aborted) fill(results, notice(explain(error, settings)));
    }
    results.scrollIntoView({ block: "nearest" });
  };
  return { results, button: button("Try on recordings", run) };
}

async function search(trial, results, signal) {
  const channel = trial.settings.channels;
  const { items } = await get("api/recordings", { channel, limit: RECORDINGS }, signal);
  const [status, found] = [h("p", { role: "status" }), h("div.found")];
  const progress = h("progress", { max: items.length, value: 0 });
  fill(results, status, progress, found).scrollIntoView({ block: "nearest" });
  const failures = [];
  for (const recording of items) {
    status.textContent = `Searching recording ${progress.value + 1} of ${items.length}…`;
    try {
      const answer = await send("POST", `api/recordings/${recording.id}/trial`, trial, signal);
      found.append(...answer.matches.map((match) => trialMatch(recording, match)));
    } catch (error) {
      if (signal.aborted || Object.keys(error.fields).length) throw error;
      failures.push(error.message);
      const label = `${recording.channel}, ${dateTime(recording.start)}`;
      results.append(notice(`${label} was not searched: ${error.message}`, "warn"));
    }
    progress.value++;
  }
  const searched = items.length - failures.length;
  if (failures.length && !searched) throw new Error(`Nothing was searched. ${failures[0]}`);
  progress.remove();
  const where = channel ? " of these channels" : "";
  status.textContent = searched
    ? `Found ${count(found.children.length, "airing")} in ${count(searched, "recording")}${where}.` +
      (failures.length ? ` ${failures.length} more could not be searched.` : "")
    : `There are no recordings${where} to try it on yet.`;
}

function trialMatch(recording, match) {
  const at_s = (match.start_s + match.end_s) / 2;
  const score = h("span.row", null, badge(percent(match.score), "good"));
  return h(
    "figure",
    null,
    picture(address(`api/recordings/${recording.id}/picture`, { at_s }), "", score),
    h(
      "figcaption.muted",
      null,
      `${recording.channel}, ${dateTime(+new Date(recording.start) + 1000 * match.start_s)}`,
    ),
  );
}
