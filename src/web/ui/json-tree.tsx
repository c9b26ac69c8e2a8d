import type { VNode } from "preact";
import { ExactNumber } from "../../formats/text/exact-numbers.js";
import { isObject, valueToText } from "../../formats/text/json-values.js";
import { oneLine } from "../../formats/text/one-line.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { Collapsible } from "./collapsible.js";
import { TruncatedList } from "./truncated-list.js";
import { TruncatedText } from "./truncated-text.js";

type Child = [name: string, value: unknown];

function childrenOf(value: unknown): Child[] {
  return Array.isArray(value) || isObject(value) ? Object.entries(value) : [];
}

/** A short form of a value, for the summary line of the object or array that holds it. */
function previewOf(value: unknown): string {
  if (Array.isArray(value)) return value.length > 0 ? "[…]" : "[]";
  if (isObject(value)) return "{…}";
  return typeof value === "string" ? `"${oneLine(value, 48)}"` : valueToText(value);
}

function Leaf({ value }: { value: unknown }): VNode {
  if (typeof value !== "string") {
    const isNumber = typeof value === "number" || value instanceof ExactNumber;
    return <span class={isNumber ? "json-number" : "json-word"}>{valueToText(value)}</span>;
  }
  return (
    <span class="json-string">
      <TruncatedText text={value} lines={6}>
        {(shown) => `"${shown}"`}
      </TruncatedText>
    </span>
  );
}

function JsonNode({ name, value, openLevels }: { name: string; value: unknown; openLevels: number }): VNode {
  const children = childrenOf(value);
  const key = <span class="json-key">{printable(oneLine(name)) || '""'}</span>;
  if (children.length === 0) {
    return (
      <div class="json-leaf">
        {key}
        <Leaf value={value} />
      </div>
    );
  }
  const isList = Array.isArray(value);
  const previews = children
    .slice(0, 6)
    .map(([field, child]) => (isList ? "" : `${oneLine(field)}: `) + previewOf(child));
  const summary = (
    <>
      {key}
      <span class="json-count">{formatCount(children.length, isList ? "item" : "field")}</span>
      <span class="json-preview">{printable(previews.join(", "))}</span>
    </>
  );
  return (
    <Collapsible summary={summary} startOpen={openLevels > 0 && children.length <= 12}>
      {() => <JsonNodes of={children} openLevels={openLevels - 1} />}
    </Collapsible>
  );
}

function JsonNodes({ of, openLevels }: { of: Child[]; openLevels: number }): VNode {
  return (
    <TruncatedList of={of}>
      {([name, value]) => <JsonNode key={name} name={name} value={value} openLevels={openLevels} />}
    </TruncatedList>
  );
}

/**
 * Shows a value as a tree of collapsible nodes. Its own fields start open if they are small, and deeper ones closed.
 */
export function JsonTree({ value }: { value: unknown }): VNode {
  const children = childrenOf(value);
  return (
    <div class="json">{children.length > 0 ? <JsonNodes of={children} openLevels={1} /> : <Leaf value={value} />}</div>
  );
}
