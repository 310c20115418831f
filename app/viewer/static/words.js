// How records read.

import { overview } from "./api.js";

export const spaced = (word) => word.replaceAll("_", " ");

export const counted = (count, noun) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const idOf = (thing) => `${thing.label} ${thing.id}`;

export const who = (thing) => thing.name ?? idOf(thing);

export const videoName = (id) => overview.videos[id] ?? `video ${id}`;

export const seconds = ({ start, end }) => end.time - start.time;

/** `0:07.2` or `1:02:03.0`. */
export function timecode(seconds) {
  const tenths = Math.round(seconds * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const lead = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  return `${lead}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export function duration(seconds) {
  const units = [
    [86400, "days"],
    [3600, "h"],
    [60, "min"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Number((seconds / size).toFixed(1))} ${unit}`;
}

export const when = ({ video, time, clock }) =>
  clock
    ? new Date(clock).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })
    : `${videoName(video)} ${timecode(time)}`;

export const link = ({ subject, relation, target }) => `${who(subject)} ${relation} ${who(target)}`;
