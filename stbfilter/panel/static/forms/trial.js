// Trying a filter on the history and on the latest recordings.

import { address, get, send } from "../api.js";
import { fill, h } from "../dom.js";
import { check, explain } from "../fields.js";
import { count, dateTime, duration, percent } from "../format.js";
import { badge, button, notice, picture } from "../widgets.js";

const RECORDINGS = 20;
const SHOWN = 12;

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
      const [past, recorded] = [h("div.stack"), h("div.stack")];
      fill(results, past, recorded);
      await searchHistory(describe(), past, stop);
      await search(describe(), recorded, stop);
    } catch (error) {
      if (!stop.aborted) fill(results, notice(explain(error, settings)));
    }
    results.scrollIntoView({ block: "nearest" });
  };
  return { results, button: button("Try it", run) };
}

async function searchHistory(trial, results, signal) {
  const status = h("p", { role: "status" }, "Searching the history…");
  fill(results, status).scrollIntoView({ block: "nearest" });
  let answer;
  try {
    answer = await send("POST", "api/history/trial", trial, signal);
  } catch (error) {
    if (signal.aborted || Object.keys(error.fields).length) throw error;
    return fill(results, notice(`The history was not searched: ${error.message}`, "warn"));
  }
  const { matches, searched_s, complete } = answer;
  const part = `${complete ? "" : "the latest "}${duration(searched_s)} of history`;
  status.textContent = searched_s
    ? `It aired ${count(matches.length, "time")} in ${part}.`
    : "There is no history that this filter can search.";
  const line = ({ channel, start, score, whole }) =>
    h("li", null, `${channel}, ${dateTime(start)}: ${percent(score)}`, whole === false && ", partial");
  if (matches.length) results.append(h("ul.muted", null, matches.slice(0, SHOWN).map(line)));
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
