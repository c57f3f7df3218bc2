// Numbers and times as people read them, in the browser's language and time zone.

const formatter = (options) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (moment) => format.format(new Date(moment));
};

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const time = formatter({ timeStyle: "medium" });
export const minute = formatter({ timeStyle: "short" });
const DAY = { weekday: "short", month: "short", day: "numeric" };
const dayThisYear = formatter(DAY);
const year = (moment) => new Date(moment).getFullYear();
export const fullDate = formatter({ ...DAY, year: "numeric" });
export const fullDateTime = (moment) => `${fullDate(moment)}, ${time(moment)}`;
/** With its year, unless that is this one. */
export const dayName = (moment) =>
  year(moment) === year(Date.now()) ? dayThisYear(moment) : fullDate(moment);
export const dateTime = (moment) => `${dayName(moment)}, ${time(moment)}`;
export const number = (value, maximumFractionDigits = 0) =>
  value.toLocaleString(undefined, { maximumFractionDigits });
/** Only all of it is shown as 100%. */
export const percent = (share, digits = 0) =>
  `${number(share < 1 ? Math.min(100 * share, 100 - 10 ** -digits) : 100 * share, digits)}%`;
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const secondsBetween = (start, end) => (new Date(end) - new Date(start)) / 1000;

export function duration(seconds) {
  const whole = Math.round(seconds);
  const pair = (large, largeUnit, small, smallUnit) =>
    `${number(Math.floor(large))} ${largeUnit}` +
    (Math.floor(small) ? ` ${Math.floor(small)} ${smallUnit}` : "");
  if (whole < 60) return `${number(seconds, seconds < 10 ? 1 : 0)} s`;
  if (whole < 3600) return pair(whole / 60, "min", whole % 60, "s");
  return pair(whole / 3600, "h", (whole % 3600) / 60, "min");
}

export function bytes(size) {
  const step = Math.min(4, Math.floor(Math.log10(Math.max(1, size)) / 3));
  return `${number(size / 1000 ** step, 1)} ${["B", "kB", "MB", "GB", "TB"][step]}`;
}

/** The local date `daysAgo` days back, as a date field holds it. */
export function isoDate(daysAgo = 0) {
  const day = new Date();
  day.setDate(day.getDate() - daysAgo);
  return new Date(day - day.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
}

/** The instants that bound two date fields' local days, both included. Either may be empty. */
export function period(from, to, dayStart = "00:00") {
  const edge = (date, daysLater) => {
    const day = new Date(`${date}T${dayStart}`);
    day.setDate(day.getDate() + daysLater);
    return day.toJSON();
  };
  return { since: edge(from, 0), until: edge(to, 1) };
}
