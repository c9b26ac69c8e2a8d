import { once } from "node:events";
import { createServer } from "node:net";
import { expect, it, onTestFinished, vi } from "vitest";
import { listRemoteRefs } from "../../../../src/cli/workspace/git/remote-refs.js";
import { setUpRemotes } from "../../../../src/cli/workspace/restore/git-remotes.js";
import { newMachine } from "../../harness.js";
import { git, read, repository, write } from "../files.js";

function setUp() {
  const machine = newMachine();
  vi.stubEnv("HOME", machine.home);
  vi.stubEnv("no_proxy", "*");
  return { ...machine, work: repository(machine.folder("work")) };
}

it("gives SSH neither the terminal nor a window to ask in", async () => {
  const { work, root } = setUp();
  // A process has a terminal only through its session, which is the sixth field here.
  write(root, { ssh: `echo "$(cut -d' ' -f6 /proc/$$/stat) $SSH_ASKPASS_REQUIRE" > ${root}/seen; exit 255` });
  vi.stubEnv("GIT_SSH_COMMAND", `sh ${root}/ssh`);
  const remote = { name: "origin", url: "git@127.0.0.1:app.git" };
  git(work, "remote", "add", remote.name, remote.url);
  expect((await listRemoteRefs(work, remote)).refs).toBeUndefined();
  const [session, askpass] = read(root, "seen").trim().split(" ");
  expect(session).not.toBe(read("/proc/self", "stat").split(") ")[1].split(" ")[3]);
  expect(askpass).toBe("never");
});

it("lets a restore wait once, for 15 seconds, for the other remotes on a silent server, and hangs up", async () => {
  const { work } = setUp();
  const server = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const names = ["upstream", "fork"];
  const local = {
    settings: names.map((name) => [`remote.${name}.url`, `http://127.0.0.1:${server.address().port}/${name}.git`]),
    fetchedRemotes: names.map((name) => [name, ""]),
  };
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const warnings = setUpRemotes(work, { local });
  const [socket] = await once(server, "connection");
  const closed = once(socket.resume(), "close");
  vi.advanceTimersByTime(15_000);
  expect(await warnings).toEqual(names.map((name) => expect.stringMatching(`${name} is out of reach.*too long`)));
  await closed;
});
