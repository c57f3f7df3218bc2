// Adding, changing and deleting a channel.

import { get, named, send } from "../api.js";
import { confirmDelete, form, openDialog } from "../dialogs.js";
import { h } from "../dom.js";
import { binding, Draft } from "../fields.js";
import { count } from "../format.js";
import { field, notice, tick } from "../widgets.js";

const MOST_NAMED = 20;
const VERBATIM = { autocapitalize: "off", spellcheck: false };
const NEW_CHANNEL = { enabled: true, headers: {}, alarms: {} };
const FAULTS = { black_s: "Black", frozen_s: "Frozen", silent_s: "Silent" };

export const interfaceField = () =>
  field(
    "Network interface",
    h("input", { name: "interface", placeholder: "Automatic", ...VERBATIM }),
    "Where the multicast arrives, such as eth1.",
  );

/** With no `channel`, adds one. */
export function editChannel(channel) {
  const path = channel && named("channels", channel.name);
  const submit = async (fields) => {
    if (channel) await send("PATCH", path, draft.changes());
    else await send("POST", "api/channels", { name: fields.name.value, ...draft.changes() });
    dialog.close();
  };
  const element = form({ label: channel ? "Save" : "Add", submit }, channelFields(channel));
  const fields = element.elements;
  const plain = ["url", "program", "interface", "language", "rendition", "enabled"];
  const bindings = Object.fromEntries(plain.map((name) => [name, binding(fields[name])]));
  const draft = new Draft(
    { ...bindings, headers: asLines(fields.headers), alarms: alarmTimes(fields) },
    channel ?? NEW_CHANNEL,
  );
  const dialog = openDialog(channel ? `Edit ${channel.name}` : "Add a channel", () => element);
  const load = async (signal) => draft.follow(await get(path, {}, signal));
  if (channel) dialog.keepCurrent(load, ["channel"]);
}

function channelFields(channel) {
  const program = { type: "number", min: 1, max: 65535, placeholder: "The first" };
  const url = { required: true, placeholder: "udp://239.1.1.1:5000", inputMode: "url" };
  const secrets = channel ? " Leave a … in place to keep the secret that it hides." : "";
  const isSet = channel?.language || channel?.rendition || Object.keys(channel?.headers ?? {})[0];
  return [
    !channel &&
      field("Name", h("input", { name: "name", required: true, maxLength: 200, autofocus: true })),
    field(
      "Address",
      h("input", { name: "url", ...url, ...VERBATIM }),
      `Such as udp://, rtp://source@group:port or http://.${secrets}`,
    ),
    h(
      "div.fields",
      null,
      field(
        "Programme number",
        h("input", { name: "program", ...program }),
        "Only if the stream has several.",
      ),
      interfaceField(),
    ),
    tick("Watch this channel", { name: "enabled" }),
    h(
      "details",
      { open: Boolean(isSet) },
      h("summary", null, "Advanced"),
      h(
        "div.stack",
        null,
        h(
          "div.fields",
          null,
          field(
            "Language",
            h("input", { name: "language", placeholder: "The main track", ...VERBATIM }),
            "Of the sound to match, such as deu.",
          ),
          field(
            "Rendition",
            h("input", { name: "rendition", placeholder: "Automatic", ...VERBATIM }),
            "Of an HLS stream that has several.",
          ),
        ),
        h("div.fields", null, Object.entries(FAULTS).map(alarmField(channel))),
        field(
          "HTTP headers",
          h("textarea", { name: "headers", placeholder: "User-Agent: Box/1", ...VERBATIM }),
          "One on each line. Their values are never shown again.",
        ),
      ),
    ),
  ];
}

const alarmField =
  (channel) =>
  ([name, fault]) => {
    const blank = channel ? { required: true } : { placeholder: "The usual" };
    return field(
      `${fault} alarm`,
      h("input", { name, type: "number", min: 0, step: "any", ...blank }),
      "After so many seconds; 0 for never.",
    );
  };

function alarmTimes(fields) {
  const times = Object.keys(FAULTS).map((name) => [name, binding(fields[name])]);
  const isGiven = ([, seconds]) => seconds !== null;
  return {
    get: () => Object.fromEntries(times.map(([name, { get }]) => [name, get()]).filter(isGiven)),
    set: (alarms) => times.forEach(([name, { set }]) => set(alarms[name])),
  };
}

/** A line with no colon has no value, which the daemon refuses. */
function asLines(control) {
  const parse = (line) => line.match(/^\s*([^:]*?)\s*(?::\s*(.*?)\s*)?$/).slice(1);
  return {
    get: () =>
      Object.fromEntries(
        control.value
          .split("\n")
          .filter((line) => line.trim())
          .map(parse)
          .map(([name, value]) => [name, value ?? null]),
      ),
    set: (headers) => {
      control.value = Object.entries(headers)
        .map((header) => header.join(": "))
        .join("\n");
    },
  };
}

export async function deleteChannel(name) {
  const { items, total } = await get("api/filters", { channel: name, limit: MOST_NAMED });
  const names = items.map((filter) => filter.name).join(", ") + (total > items.length ? ", …" : "");
  const warning = `${count(total, "filter")} will lose this channel: ${names}.`;
  confirmDelete(
    `Delete ${name}?`,
    [total > 0 && notice(warning, "warn"), "Its events and recordings stay."],
    () => send("DELETE", named("channels", name)),
  );
}
