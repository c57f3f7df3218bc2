import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { bytes, count, dateTime, duration, number, percent } from "../format.js";
import { facts, heading, tile } from "../widgets.js";

export default function system(page) {
  const [tiles, details] = [h("div.grid.small"), h("div")];

  async function load(signal) {
    const now = await get("api/system", {}, signal);
    fill(tiles, gauges(now));
    const about = facts([
      ["Receiver", now.name],
      ["Version", now.version],
      ["Running for", duration(now.uptime_s)],
      ["Set up", `${count(now.channels, "channel")} and ${count(now.filters, "filter")}`],
      ["Recordings", `${number(now.recordings)}, taking ${bytes(now.recordings_bytes)}`],
      ["Folder", now.recordings_folder],
      ["History", history(now)],
    ]);
    fill(details, h("section.panel", null, about));
  }

  page.keepCurrent(load, [], 2000);
  const links = h(
    "section.panel.stack",
    null,
    h("h2", null, "For programs"),
    h(
      "p",
      null,
      "Everything here is also a JSON API. Get a token with ",
      h("code", null, "stbfilter token add NAME --config FILE"),
      ".",
    ),
    h(
      "div.row",
      null,
      h("a.button", { href: "api/openapi.json" }, "OpenAPI document"),
      h("a.button", { href: "metrics" }, "Prometheus metrics"),
    ),
  );
  return [heading("System"), page.problem, tiles, details, links];
}

function history(now) {
  if (!now.history_enabled) return "Off";
  const held = now.history_since
    ? `Back to ${dateTime(now.history_since)}, taking ${bytes(now.history_bytes)}`
    : "Empty so far";
  return now.history_problem ? `${held}. Nothing is being added: ${now.history_problem}` : held;
}

function gauges(now) {
  const cpu = now.cpu_cores / now.machine_cores;
  const memory = now.memory_bytes / now.machine_memory_bytes;
  const disk = now.disk_bytes ? 1 - now.disk_free_bytes / now.disk_bytes : 1;
  const pressure = (share) => (share > 0.95 ? "bad" : share > 0.85 ? "warn" : "good");
  const distances = `${number(now.distances_computed)} computed of ${number(now.distances_exhaustive)}`;
  return [
    gauge(
      "CPU",
      percent(cpu, 1),
      cpu,
      pressure(cpu),
      `of ${count(now.machine_cores, "core")}, decoders included`,
    ),
    gauge(
      "Memory",
      bytes(now.memory_bytes),
      memory,
      pressure(memory),
      `of ${bytes(now.machine_memory_bytes)}; look-back holds ${bytes(now.look_back_bytes)}`,
    ),
    now.disk_bytes
      ? gauge(
          "Disk",
          `${bytes(now.disk_free_bytes)} free`,
          disk,
          pressure(disk),
          `of ${bytes(now.disk_bytes)}, where recordings go`,
        )
      : gauge("Disk", "Unknown", 0, "bad", "The recordings folder does not answer."),
    now.distances_saved === null
      ? gauge(
          "Distances saved",
          "None yet",
          0,
          "good",
          "Needs a picture filter and a live channel.",
        )
      : gauge(
          "Distances saved",
          percent(now.distances_saved, 1),
          now.distances_saved,
          "good",
          `by pivots: ${distances}`,
        ),
  ];
}

const gauge = (title, value, share, tone, note) =>
  tile(
    title,
    value,
    h(`div.bar.${tone}`, null, h("i", { style: { width: `${100 * Math.min(1, share)}%` } })),
    h("small", null, note),
  );
