// Adding and changing channels, one at a time or from a playlist.

import { address, named, send } from "../api.js";
import { form, openDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { count, number } from "../format.js";
import { afterTyping, button, chooseFiles, field, notice, tick, toast } from "../widgets.js";

const MAX_ROWS = 300;
const ENCODINGS = ["utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "gbk", "big5", "shift_jis"];
const VERBATIM = { autocapitalize: "off", spellcheck: false };

const interfaceField = (value) =>
  field(
    "Network interface",
    h("input", { name: "interface", value, placeholder: "Automatic", ...VERBATIM }),
    "Where the multicast arrives, such as eth1.",
  );

/** With no `channel`, adds one. */
export function editChannel(channel, onDone) {
  const submit = async (dialog, fields) => {
    const settings = {
      // The daemon shows an address without its secrets, so an untouched one is not sent back.
      url: fields.url.value === channel?.url ? undefined : fields.url.value,
      interface: fields.interface.value.trim() || null,
      program: Number(fields.program.value) || null,
      enabled: fields.enabled.checked,
    };
    if (channel) await send("PATCH", named("channels", channel.name), settings);
    else await send("POST", "api/channels", { name: fields.name.value, ...settings });
    dialog.close();
    onDone();
  };
  const program = { type: "number", min: 1, max: 65535, placeholder: "The first" };
  const url = { required: true, placeholder: "udp://239.1.1.1:5000", inputMode: "url" };
  openDialog(channel ? `Edit ${channel.name}` : "Add a channel", (dialog) =>
    form(
      { label: channel ? "Save" : "Add", submit: (fields) => submit(dialog, fields) },
      !channel &&
        field(
          "Name",
          h("input", { name: "name", required: true, maxLength: 200, autofocus: true }),
        ),
      field(
        "Address",
        h("input", { name: "url", value: channel?.url, ...url, ...VERBATIM }),
        "A transport stream: udp://, rtp://, rtp://source@group:port or http://.",
      ),
      h(
        "div.fields",
        null,
        field(
          "Programme number",
          h("input", { name: "program", value: channel?.program, ...program }),
          "Only if the stream has several.",
        ),
        interfaceField(channel?.interface),
      ),
      tick("Watch this channel", { name: "enabled", checked: channel?.enabled ?? true }),
    ),
  );
}

export async function importPlaylist(onDone) {
  const [file] = await chooseFiles({ accept: ".m3u,.m3u8,.txt" });
  if (!file) return;
  const encoding = h(
    "select",
    null,
    ENCODINGS.map((name) => h("option", null, name)),
  );
  const content = h("div");
  const dialog = openDialog(`Import ${file.name}`, () =>
    h("div.stack", null, field("Text encoding", encoding), content),
  );
  encoding.onchange = async () => {
    try {
      const path = address("api/playlists", { encoding: encoding.value });
      const playlist = await send("POST", path, file);
      fill(
        content,
        chooser(playlist, () => (dialog.close(), onDone())),
      );
    } catch (error) {
      fill(content, notice(error.message));
    }
  };
  await encoding.onchange();
}

function chooser({ entries, skipped }, onDone) {
  const chosen = new Set();
  const search = h("input", { type: "search", placeholder: "Name or group" });
  const [list, tally] = [h("div.choices"), h("span.muted", { role: "status" })];
  const fitting = () => {
    const text = search.value.toLowerCase();
    return entries.filter(({ name, group }) => `${name}\n${group}`.toLowerCase().includes(text));
  };
  const choose = (some, wanted) => {
    for (const entry of some) {
      if (wanted && !entry.present) chosen.add(entry);
      else chosen.delete(entry);
    }
    tally.textContent = `${number(chosen.size)} of ${number(entries.length)} ticked`;
  };
  const row = (entry) =>
    tick([entry.name, " ", h("small", null, entry.present ? "already added" : entry.group)], {
      checked: chosen.has(entry),
      disabled: entry.present,
      onchange: (event) => choose([entry], event.target.checked),
    });
  const show = () => {
    const rows = fitting();
    const more = rows.length - MAX_ROWS;
    fill(
      list,
      rows.slice(0, MAX_ROWS).map(row),
      more > 0 && h("p.muted", null, `And ${number(more)} more: search to see them.`),
      !rows.length && h("p.muted", null, "No channels here."),
    );
  };
  const submit = async (fields) => {
    if (!chosen.size) throw new Error("Tick at least one channel.");
    const common = { interface: fields.interface.value.trim() || null };
    const channels = [...chosen].map(({ name, url, program }) => ({
      name,
      url,
      program,
      ...common,
    }));
    await send("POST", "api/imports", { channels });
    toast(`Added ${count(channels.length, "channel")}.`);
    onDone();
  };
  search.oninput = afterTyping(show);
  choose([], false);
  show();
  return form(
    { label: "Add ticked channels", submit },
    field("Search", search),
    h(
      "div.row",
      null,
      button("Tick these", () => (choose(fitting(), true), show())),
      button("Untick all", () => (choose(entries, false), show())),
      tally,
    ),
    list,
    skipped.length > 0 &&
      h(
        "details",
        null,
        h("summary", null, `${count(skipped.length, "line")} skipped`),
        h(
          "div.choices",
          null,
          skipped
            .slice(0, MAX_ROWS)
            .map(({ line, reason }) => h("p", null, `Line ${line}: ${reason}`)),
        ),
      ),
    interfaceField(),
  );
}
