import { availableParallelism, cpus, loadavg } from "node:os";
import { resolve } from "node:path";
import { Command, Option } from "commander";
import buildCairn from "../test/harness/build.js";
import { HEADING, type Row, type Settings, tableLine } from "./report.js";
import { cost } from "./rows/cost.js";
import { cron } from "./rows/cron.js";
import { databases, move } from "./rows/databases.js";
import { forkRead, forkWorkspace } from "./rows/forks.js";
import { growth } from "./rows/growth.js";
import { hook } from "./rows/hook.js";
import { langgraph } from "./rows/langgraph.js";
import { largeFile } from "./rows/large-file.js";
import { largeSave } from "./rows/large-save.js";
import { bodies, memory } from "./rows/memory.js";
import { pythonFile, pythonLanggraph, pythonSave, pythonShapes } from "./rows/python.js";
import { read } from "./rows/read.js";
import { save } from "./rows/save.js";
import { shapes } from "./rows/shapes.js";
import { slidingWindow, transcript, transcriptSwept } from "./rows/stored.js";
import { turn } from "./rows/turn.js";
import { workspace } from "./rows/workspace.js";
import { SAVERS } from "./savers.js";
import { buildBaseline } from "./servers.js";
import { SHAPES } from "./shapes.js";

const ROWS: Record<string, Row> = {
  save,
  "large-save": largeSave,
  "large-file": largeFile,
  read,
  "fork-read": forkRead,
  "fork-workspace": forkWorkspace,
  transcript,
  "transcript-swept": transcriptSwept,
  window: slidingWindow,
  memory,
  bodies,
  growth,
  cron,
  cost,
  databases,
  move,
  hook,
  workspace,
  langgraph,
  shapes,
  turn,
  "python-langgraph": pythonLanggraph,
  "python-shapes": pythonShapes,
  "python-save": pythonSave,
  "python-file": pythonFile,
};

const choice = (flags: string, description: string, names: string[]): Option =>
  new Option(flags, `${description}, with commas between`).default(names, names.join(",")).argParser((text) => {
    const unknown = text.split(",").find((name) => !names.includes(name));
    return unknown === undefined ? text.split(",") : command.error(`"${unknown}" is not one of ${names.join(", ")}`);
  });

const command: Command = new Command("npm run bench --")
  .description("Measures Cairn and its peers, checks what they give back, and prints a Markdown table.")
  .argument("[transcript...]", "files to save line by line (default: a made-up one)")
  .addOption(choice("--rows <names>", "the rows to run", Object.keys(ROWS)))
  .addOption(choice("--savers <names>", "the savers of the langgraph and shapes rows", Object.keys(SAVERS)))
  .addOption(choice("--shapes <names>", "the graphs of the shapes row", Object.keys(SHAPES)))
  .option("--fresh-savers", "in the shapes row, make a new saver for every turn", false)
  .option("--scale <share>", "shrink the work to this share of its size; the targets are meant for 1", Number, 1)
  .option("--no-times", "only count, as on a busy machine")
  .option("--postgres <url>", "make a schema in this database (default: start a server on loopback)")
  .parse();
const { rows, savers, scale, times, postgres } = command.opts();
if (!(scale > 0 && scale <= 1)) command.error("--scale must be above 0, and at most 1");

const settings: Settings = {
  scaled: (count) => Math.ceil(count * scale),
  times,
  savers,
  shapes: command.opts().shapes,
  freshSavers: command.opts().freshSavers,
  postgresUrl: postgres,
  transcripts: command.args.map((path) => resolve(process.env.INIT_CWD ?? ".", path)),
};

const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`;
console.log(`${machine}, load ${loadavg()[0].toFixed(1)} at the start, scale ${scale}.\n\n${HEADING}`);
await Promise.all([buildCairn(), buildBaseline()]);
for (const name of rows) {
  try {
    for await (const finding of ROWS[name](settings)) console.log(tableLine(finding));
  } catch (error) {
    // A long run keeps its other rows.
    console.error(`The row ${name} failed:`, error);
    process.exitCode = 1;
  }
}
