import type { VNode } from "preact";
import { ExactNumber, isFields, showValue } from "../../formats/text/json-values.js";
import { oneLine } from "../../formats/text/one-line.js";
import { count } from "../lib/numbers.js";
import { legible } from "../lib/printable.js";
import { Fold } from "./collapsible.js";
import { Clipped } from "./text.js";
import { Some } from "./truncated-list.js";

type Child = [name: string, value: unknown];

function childrenOf(value: unknown): Child[] {
  return Array.isArray(value) || isFields(value) ? Object.entries(value) : [];
}

function glimpse(value: unknown): string {
  if (Array.isArray(value)) return value.length > 0 ? "[…]" : "[]";
  if (isFields(value)) return "{…}";
  return typeof value === "string" ? `"${oneLine(value, 48)}"` : showValue(value);
}

function Leaf({ value }: { value: unknown }): VNode {
  if (typeof value !== "string") {
    const isNumber = typeof value === "number" || value instanceof ExactNumber;
    return <span class={isNumber ? "json-number" : "json-word"}>{showValue(value)}</span>;
  }
  return (
    <span class="json-string">
      <Clipped text={value} lines={6}>
        {(shown) => `"${shown}"`}
      </Clipped>
    </span>
  );
}

function Branch({ name, value, unfold }: { name: string; value: unknown; unfold: number }): VNode {
  const children = childrenOf(value);
  const key = <span class="json-key">{legible(oneLine(name)) || '""'}</span>;
  if (children.length === 0) {
    return (
      <div class="json-leaf">
        {key}
        <Leaf value={value} />
      </div>
    );
  }
  const isList = Array.isArray(value);
  const start = children.slice(0, 6).map(([field, child]) => (isList ? "" : `${oneLine(field)}: `) + glimpse(child));
  const summary = (
    <>
      {key}
      <span class="json-count">{count(children.length, isList ? "item" : "field")}</span>
      <span class="json-glimpse">{legible(start.join(", "))}</span>
    </>
  );
  return (
    <Fold summary={summary} startOpen={unfold > 0 && children.length <= 12}>
      {() => <Branches of={children} unfold={unfold - 1} />}
    </Fold>
  );
}

function Branches({ of, unfold }: { of: Child[]; unfold: number }): VNode {
  return <Some of={of}>{([name, value]) => <Branch key={name} name={name} value={value} unfold={unfold} />}</Some>;
}

/** A value as a folding tree, open to one level below its own fields. */
export function JsonTree({ value }: { value: unknown }): VNode {
  const children = childrenOf(value);
  return <div class="json">{children.length > 0 ? <Branches of={children} unfold={1} /> : <Leaf value={value} />}</div>;
}
