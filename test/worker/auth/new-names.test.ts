import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";
import { exported } from "../archive/helpers.js";

const server = useServer();
const scopes = ["read", "write", "delete", "manage"];
const tokenFor = async (maker, session, more = {}) =>
  server.client((await maker.ok("POST", "/v1/tokens", { scopes, session, ...more })).token);

test("a limited token makes new names only under its session's, by every route", async () => {
  const owner = await server.newOwner();
  const sandbox = await tokenFor(owner, "run-1");
  const { id } = await sandbox.save({ session: "run-1" });
  const archive = await exported(sandbox, "run-1");
  const parentSession = "run-1";
  const routes = [
    (session) => sandbox.send("POST", "/v1/checkpoints", { session, parentSession }),
    (session) => sandbox.send("POST", `/v1/checkpoints/${id}/fork`, { session, parentSession }),
    (_, name) => sandbox.send("PUT", `/v1/sessions/${name}`, { parentSession }),
    (_, name) =>
      sandbox.send("POST", `/v1/sessions/${name}/attachments`, {
        parentSession,
        key: "k",
        attachments: { a: { text: "" } },
      }),
    (_, name) => sandbox.send("POST", `/v1/imports?session=${name}&parentSession=run-1`, archive),
  ];
  for (const [index, make] of routes.entries()) {
    for (const name of ["run-2", "run-10", "run-1-b"]) expectError(await make(name, name), 403, "FORBIDDEN");
    expect((await make(`run-1/${index}`, `run-1%2F${index}`)).status).toBeLessThan(300);
  }
});

test("an archive's sub-sessions and a token's own tokens take no other name either", async () => {
  const [source, owner] = [await server.newOwner(), await server.newOwner()];
  await source.save({ session: "run-1" });
  await source.save({ session: "run-2", parentSession: "run-1" });
  const sandbox = await tokenFor(owner, "run-1");
  expectError(await sandbox.send("POST", "/v1/imports", await exported(source, "run-1")), 403, "FORBIDDEN");

  await owner.save({ session: "run-1" });
  await owner.save({ session: "given", parentSession: "run-1" });
  await sandbox.save({ session: "given" });
  expectError(await sandbox.send("POST", "/v1/tokens", { scopes, anyName: true }), 403, "FORBIDDEN");
  const child = await tokenFor(sandbox, "given");
  expectError(await child.send("PUT", "/v1/sessions/given%2Fx", { parentSession: "given" }), 403, "FORBIDDEN");
});

test("a token for a name that a sandbox has taken needs the parent's name", async () => {
  const owner = await server.newOwner();
  const sandbox = await tokenFor(owner, "run-1", { anyName: true });
  await sandbox.save({ session: "run-1" });
  await sandbox.save({ session: "run-2", parentSession: "run-1" });
  const request = { scopes, session: "run-2" };
  const refusals = [
    await owner.send("POST", "/v1/tokens", request),
    await server.admin.send("POST", `/v1/admin/owners/${owner.id}/tokens`, request),
  ];
  for (const refusal of refusals) expectError(refusal, 409, "CONFLICT", '"run-1"');
  await tokenFor(owner, "run-2", { parentSession: "run-1" });
  await tokenFor(sandbox, "run-2");
});
