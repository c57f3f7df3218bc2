// Picking channels from a playlist.

import { address, send } from "../api.js";
import { form, openDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { count, number } from "../format.js";
import { afterTyping, button, chooseFiles, field, notice, tick, toast } from "../widgets.js";
import { interfaceField } from "./channel.js";

const MAX_ROWS = 300;
const ENCODINGS = ["utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "gbk", "big5", "shift_jis"];

export async function importPlaylist() {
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
        chooser(playlist, () => dialog.close()),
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
  const leftOut = h("div.choices");
  const fitting = (some = entries) => {
    const text = search.value.toLowerCase();
    return some.filter(({ name, group = "" }) => `${name}\n${group}`.toLowerCase().includes(text));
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
  const excuse = ({ name, line, reason }) =>
    h("p", null, name && `${name} `, h("small", null, `Line ${line}: ${reason}`));
  const firstOf = (rows, build) => [
    rows.slice(0, MAX_ROWS).map(build),
    rows.length > MAX_ROWS &&
      h("p.muted", null, `And ${number(rows.length - MAX_ROWS)} more: search to see them.`),
    !rows.length && h("p.muted", null, "No channels here."),
  ];
  const show = () => {
    fill(list, firstOf(fitting(), row));
    fill(leftOut, firstOf(fitting(skipped), excuse));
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
  search.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    show();
  };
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
      h("details", null, h("summary", null, `${number(skipped.length)} left out`), leftOut),
    interfaceField(),
  );
}
