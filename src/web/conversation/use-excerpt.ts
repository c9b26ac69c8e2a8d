import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Entry } from "../../formats/transcripts/entries.js";
import { type EntrySlice, readEntriesBefore } from "../../formats/transcripts/read-entries.js";
import type { Transcript, TranscriptRecord } from "../../formats/transcripts/records.js";
import type { Place } from "../../formats/transcripts/scan.js";
import { isWhereItOpened } from "../ui/scroller.js";

/** How much is loaded before an entry that the person goes to, so that a result has its call. */
const LEAD_BYTES = 20_000;

/** The stretch of a transcript that is in the page. */
interface Loaded extends EntrySlice {
  end: number;
  /** The offsets at which it can be extended towards the end: see `Scan`. */
  stops: number[];
  /** The key of the entry that the person went to. */
  current?: string;
}

export interface Excerpt extends Loaded {
  /** For the box that scrolls. */
  box: RefObject<HTMLElement | null>;
  showEarlier(): Promise<void>;
  showLater(): Promise<void>;
  showEnd(): void;
  /** Scrolls to an entry. If it is not loaded, the entries around it replace those that are. */
  goTo(place: Pick<Place, "key" | "start">, stops?: number[]): Promise<void>;
  /** Call before a change that adds or removes entries above those in view. */
  holdPosition(): void;
}

/** Holds the loaded stretch of a transcript, which is at first its end, and keeps the reader's place as it changes. */
export function useExcerpt(
  transcript: Transcript,
  newest: EntrySlice,
  isNew?: (record: TranscriptRecord) => boolean,
): Excerpt {
  const atEnd = { ...newest, end: transcript.size, stops: [] };
  const [loaded, setLoaded] = useState<Loaded>(atEnd);
  const box = useRef<HTMLElement>(null);
  const scrollToEnd = (element: HTMLElement): void => element.scrollTo(0, element.scrollHeight);
  const afterRender = useRef<((element: HTMLElement) => void) | undefined>(scrollToEnd);
  useLayoutEffect(() => {
    if (box.current) afterRender.current?.(box.current);
    afterRender.current = undefined;
  });
  // What loads above the box makes it shorter. A box that was at its end stays there.
  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    let wasAtEnd = true;
    element.addEventListener("scroll", () => {
      wasAtEnd = isWhereItOpened(element);
    });
    const observer = new ResizeObserver(() => wasAtEnd && scrollToEnd(element));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);

  // Every change raises this number, so that a read which a later change has overtaken is dropped.
  const changes = useRef(0);
  const readBetween = async (from: number, end: number): Promise<EntrySlice | undefined> => {
    const change = ++changes.current;
    let [entries, start]: [Entry[], number] = [[], end];
    while (start > Math.max(0, from)) {
      const slice = await readEntriesBefore(transcript, start, isNew);
      [entries, start] = [[...slice.entries, ...entries], slice.start];
    }
    return change === changes.current ? { entries, start } : undefined;
  };
  const holdPosition = (): void => {
    const fromBottom = (box.current?.scrollHeight ?? 0) - (box.current?.scrollTop ?? 0);
    afterRender.current = (element) => element.scrollTo(0, element.scrollHeight - fromBottom);
  };
  return {
    ...loaded,
    box,
    holdPosition,
    async showEarlier() {
      const slice = await readBetween(loaded.start - 1, loaded.start);
      if (!slice) return;
      holdPosition();
      setLoaded({ ...loaded, entries: [...slice.entries, ...loaded.entries], start: slice.start });
    },
    async showLater() {
      const end = loaded.stops.find((stop) => stop > loaded.end) ?? transcript.size;
      const later = (await readBetween(loaded.end, end))?.entries.filter(
        ({ key }) => Number.parseInt(key, 10) >= loaded.end,
      );
      if (later) setLoaded({ ...loaded, entries: [...loaded.entries, ...later], end });
    },
    showEnd() {
      changes.current++;
      afterRender.current = scrollToEnd;
      setLoaded(atEnd);
    },
    async goTo({ key, start }, stops = loaded.stops) {
      const isLoaded = start >= loaded.start && start < loaded.end;
      const end = isLoaded ? loaded.end : (stops.filter((stop) => stop > start)[1] ?? transcript.size);
      changes.current++;
      const slice = isLoaded ? loaded : await readBetween(start - LEAD_BYTES, end);
      if (!slice) return;
      afterRender.current = (element) =>
        element.querySelector("[aria-current=true]")?.scrollIntoView({ block: "start" });
      setLoaded({ ...slice, end, stops, current: key });
    },
  };
}
