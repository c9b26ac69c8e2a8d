import { noise } from "../harness/data.js";

export const FIXTURES = "test/compatibility/fixtures";
/** The key that part of each fixture's store is encrypted with. It protects nothing. */
export const FIXTURE_KEYS = `fixture:${noise("fixture", 32).toString("base64")}`;

/** All that an owner has, with its content, as the API gives it. */
export async function everything(owner) {
  return {
    sessions: await owner.list("/v1/sessions?order=asc"),
    checkpoints: await owner.list("/v1/checkpoints?order=asc&include=parts,attachments"),
  };
}
