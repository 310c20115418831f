// An object's visits, states and relations, as lanes along each video.

import { el, percent } from "./dom.js";
import { bestCrop, linkTo } from "./parts.js";
import {
  counted,
  duration,
  link,
  seconds,
  spaced,
  timecode,
  videoName,
  when,
  who,
} from "./words.js";

const KINDS = ["visit", "state", "relation"]; // in the order of their lanes

export function timeline(entries, thing, onChoose) {
  function laneOf({ kind, state, zone, subject, relation, target }) {
    if (kind === "visit") return "in view";
    if (kind === "state") return zone ? `in ${zone}` : state;
    return subject.id === thing.id
      ? `${relation} ${who(target)}`
      : `${who(subject)} ${relation} it`;
  }

  return [...Map.groupBy(entries, (entry) => entry.start.video)].map(([video, own]) => {
    const from = own.reduce((time, entry) => Math.min(time, entry.start.time), Infinity);
    const to = own.reduce((time, entry) => Math.max(time, entry.end.time), 0);
    const share = (time) => percent(time / (to - from || 1));

    const bar = (entry) => {
      const verdict = entry.evidence?.verdict;
      const title = `${spaced(verdict ?? laneOf(entry))}: ${when(entry.start)} for ${duration(seconds(entry))}`;
      const style = { left: share(entry.start.time - from), width: share(seconds(entry)) };
      return el(`button.bar.${verdict ?? entry.kind}`, {
        title,
        style,
        onclick: () => onChoose(entry),
      });
    };
    const inOrder = KINDS.flatMap((kind) => own.filter((entry) => entry.kind === kind));
    return el(
      ".lanes",
      [...Map.groupBy(inOrder, laneOf)].map(([name, lane]) => [
        el("span", { title: name }, name),
        el(".lane", lane.map(bar)),
      ]),
      el("span.faint", videoName(video)),
      el(
        ".axis.faint",
        [from, (from + to) / 2, to].map((time) => el("span", timecode(time))),
      ),
    );
  });
}

/** What the object had to do with others: one line for each relation and partner. */
export function relations(entries, thing) {
  const related = entries.filter((entry) => entry.kind === "relation");
  return [...Map.groupBy(related, link).values()].map((group) => {
    const { subject, relation, target } = group[0];
    const total = group.reduce((sum, entry) => sum + seconds(entry), 0);
    return el(
      "li",
      bestCrop(subject.id === thing.id ? target : subject),
      el("span", linkTo(subject), ` ${relation} `, linkTo(target)),
      el("span.faint", `${counted(group.length, "time")}, ${duration(total)}`),
    );
  });
}
