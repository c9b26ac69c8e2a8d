import { z } from "zod";
import { ApiError, quote } from "../../protocol/errors.js";

const MAX_PROBLEMS = 5;

/** Parses a value, or answers 400 with the fields that are wrong. It never repeats a value, which may be secret. */
export function validate<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  what: "field" | "parameter",
): z.output<Schema> {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  // A misspelt field is the likely cause of a missing one, so it goes first.
  const issues = result.error.issues.toSorted(
    (a, b) => Number(b.code === "unrecognized_keys") - Number(a.code === "unrecognized_keys"),
  );
  const known = schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
  throw new ApiError(
    "BAD_REQUEST",
    issues
      .slice(0, MAX_PROBLEMS)
      .map((issue) => describe(issue, what, known))
      .join("; "),
  );
}

function describe(issue: z.core.$ZodIssue, what: string, known: string[]): string {
  const path = issue.path.map(String);
  const subject = path.length > 0 ? `The ${what} ${quote(path.join("."))}` : "The request body";
  switch (issue.code) {
    case "unrecognized_keys": {
      const plain = (name: string): string => name.toLowerCase().replace(/[_-]|s$/g, "");
      const unknown = issue.keys.slice(0, MAX_PROBLEMS).map((key) => {
        const meant = path.length === 0 && known.find((name) => plain(name) === plain(key));
        return `Unknown ${what} ${quote([...path, key].join("."))}${meant ? ` (did you mean "${meant}"?)` : ""}`;
      });
      return unknown.join("; ");
    }
    case "invalid_type": {
      const expected = issue.expected === "int" ? "integer" : issue.expected;
      return issue.input === undefined
        ? `${subject} is required`
        : `${subject} must be ${/^[aeiou]/.test(expected) ? "an" : "a"} ${expected}`;
    }
    case "too_big":
      return `${subject} is over the limit of ${issue.maximum}${{ array: " items", string: " characters" }[issue.origin as string] ?? ""}`;
    case "too_small":
      return issue.origin === "string" || issue.origin === "array"
        ? `${subject} must not be empty`
        : `${subject} must be at least ${issue.minimum}`;
    case "invalid_value":
      return `${subject} must be one of ${issue.values.join(", ")}`;
    case "invalid_union":
      return `${subject} has the wrong type or is out of range`;
    default:
      return `${subject} ${issue.message}`;
  }
}
