// The timeline of events: a lane for each channel, with a mark wherever something aired.

import { fill, h, showList } from "./dom.js";
import { count, fullDate, fullDateTime, minute } from "./format.js";

export const SLICES = 60;

const TWO_DAYS_MS = 2 * 86400e3;
const total = (counts) => counts.reduce((sum, n) => sum + n, 0);

/** Whether some events are on channels that have no lane. */
export const lacksLanes = ({ lanes, counts }) =>
  total(lanes.map((lane) => total(lane.counts))) < total(counts);

/** Returns an element with a `show(counts, start, end)`. A mark calls `choose` with its scope. */
export function timeline(choose) {
  const [rows, axis, caption] = [h("div.lanes"), h("small.spread.axis"), h("small")];
  const element = h("div.timeline", null, caption, rows, axis);
  rows.onkeydown = moveFocus;
  rows.addEventListener("focusin", ({ target }) => makeTabStop(rows, target));

  element.show = (answer, start, end) => {
    const at = (slice) => new Date(+start + ((end - start) * slice) / SLICES).toJSON();
    const most = Math.max(...answer.counts);
    const showMarks = (row, { channel, counts }) => {
      const slices = counts.flatMap((n, slice) => (n ? [slice] : []));
      showList(row.lastChild, slices, {
        key: (slice) => at(slice) + at(slice + 1),
        build: (slice) => {
          const scope = { since: at(slice), until: at(slice + 1), ...(channel && { channel }) };
          return h("button.mark", { type: "button", tabIndex: -1, onclick: () => choose(scope) });
        },
        update: (mark, slice) => {
          const n = counts[slice];
          const where = channel ?? "all channels";
          mark.title = `${count(n, "event")} on ${where} from ${fullDateTime(at(slice))}`;
          mark.ariaLabel = mark.title;
          mark.slice = slice;
          Object.assign(mark.style, { gridColumn: slice + 1, opacity: 0.45 + (0.55 * n) / most });
        },
      });
    };
    const all = answer.lanes.length > 1 ? [{ channel: null, counts: answer.counts }] : [];
    showList(rows, [...all, ...answer.lanes], {
      key: ({ channel }) => JSON.stringify(channel),
      build: ({ channel }) => h("div", null, h("span", null, channel ?? "All"), h("div.lane")),
      update: showMarks,
    });
    if (!rows.querySelector("[tabindex='0']")) makeTabStop(rows, rows.querySelector(".mark"));
    const label = end - start > TWO_DAYS_MS ? fullDate : minute;
    const period = `${fullDateTime(start)} to ${fullDateTime(end)}`;
    fill(caption, answer.lanes.length ? period : `No events from ${period}`);
    const ticks = answer.lanes.length ? [0, SLICES / 2, SLICES] : [];
    fill(
      axis,
      ticks.map((slice) => h("span", null, label(at(slice)))),
    );
  };
  return element;
}

/** Tab stops once in the timeline, and the arrow keys do the rest. */
function makeTabStop(rows, mark) {
  rows.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
  mark?.setAttribute("tabindex", "0");
}

function moveFocus(event) {
  const mark = event.target;
  const row = mark.parentElement.parentElement;
  const distance = (other) => Math.abs(other.slice - mark.slice);
  const nearest = (other) =>
    [...(other?.querySelectorAll(".mark") ?? [])].sort((a, b) => distance(a) - distance(b))[0];
  const targets = {
    ArrowLeft: mark.previousElementSibling,
    ArrowRight: mark.nextElementSibling,
    ArrowUp: nearest(row.previousElementSibling),
    ArrowDown: nearest(row.nextElementSibling),
    Home: mark.parentElement.firstChild,
    End: mark.parentElement.lastChild,
  };
  if (!(event.key in targets)) return;
  event.preventDefault();
  targets[event.key]?.focus();
}
