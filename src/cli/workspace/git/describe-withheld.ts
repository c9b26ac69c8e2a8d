import type { Withheld, WithheldCommit } from "../../../formats/workspace/types.js";
import { plural } from "../../base/text.js";

const MOST_NAMED = 5;

/** Says which commits a checkpoint lacks and why, as the end of a sentence. */
export function describeWithheld({ causes, count, branches }: Withheld): string {
  const named = causes.slice(0, MOST_NAMED).map(describeCause);
  if (causes.length > MOST_NAMED) named.push("and more");
  const where = branches.length > 0 ? ` of ${branches.join(", ")}` : "";
  return `${plural(count, "unpushed commit")}${where} ${count === 1 ? "was" : "were"} withheld: ${named.join(", ")}`;
}

function describeCause({ commit, reason, path = "its message" }: WithheldCommit): string {
  return `${commit.slice(0, 12)} has ${reason === "secret" ? "a secret in" : "the oversized file"} ${path}`;
}
