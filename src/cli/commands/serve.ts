import { InvalidArgumentError } from "commander";
import { adminTokenPath } from "../server/data-folder.js";
import type { Started } from "../server/serve.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { parseCount, parseDatabase } from "./shared/options.js";

function parsePort(text: string): number {
  const port = parseCount(text);
  if (port > 65_535) throw new InvalidArgumentError("A port is at most 65535.");
  return port;
}

export const serve: Definition = (command) => {
  command
    .description("Run the Worker on this machine, with its D1 and R2 kept in a folder.")
    .option("--port <port>", "the port; 0 takes any free one", parsePort, 8787)
    .option("--host <host>", "the address to listen on", "127.0.0.1")
    .option("--data <folder>", "where the data and the admin token are kept", ".cairn")
    .option("--databases <count>", "add databases up to this many (default: as many as there are)", parseDatabase)
    .action(
      withContext(async ({ out }, options: { port: number; host: string; data: string; databases?: number }) => {
        const server = await import("../server/serve.js");
        await server.serve({
          ...options,
          onStarted: (started) => {
            const text = out.json ? JSON.stringify(started) : describe(started, !process.env.CAIRN_ADMIN_TOKEN);
            process.stdout.write(`${text}\n`);
          },
          onLog: (line) => process.stderr.write(`${line}\n`),
        });
      }),
    );
  addExamples(command, ["cairn serve", "CAIRN_RETENTION_DAYS=7 cairn serve --port 9000 --data /var/lib/cairn"]);
};

function describe({ url, data, token, timeline }: Started, keepsAdminToken: boolean): string {
  const save = `'{"session":"hello","parts":{"state":{"json":{"step":1}}}}'`;
  const first = [
    "This is your token. It is shown only now, and works after a restart too:",
    "",
    `  export CAIRN_URL=${url} CAIRN_TOKEN=${token}`,
    "",
    "Save a checkpoint:",
    "",
    `  curl -H "Authorization: Bearer ${token}" -d ${save} ${url}/v1/checkpoints`,
  ];
  return [
    `Cairn is running at ${url}, with its data in ${data}`,
    "",
    ...(token ? first : ["Your token still works. If it is lost, the link below has one that lasts a day."]),
    "",
    `Timeline:    ${timeline ?? url}`,
    `API:         ${url}/docs`,
    ...(keepsAdminToken ? [`Admin token: ${adminTokenPath(data)}`] : []),
    "",
  ].join("\n");
}
