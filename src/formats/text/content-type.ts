/** Whether a content type names one JSON document, as `application/json` and `application/ld+json` do. */
export function isJsonType(contentType: string): boolean {
  return /^application\/([^;]+\+)?json *(;|$)/i.test(contentType);
}

/** Whether a content type names one JSON value on each line. That format goes by several types. */
export function isJsonLinesType(contentType: string): boolean {
  return /ndjson|jsonl/.test(contentType);
}
