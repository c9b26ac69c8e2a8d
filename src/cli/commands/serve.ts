import { InvalidArgumentError } from "commander";
import { action, type Definition, examples } from "../frame/command.js";
import { parseCount } from "../frame/options.js";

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
    .action(
      action(async ({ out }, options: { port: number; host: string; data: string }) => {
        const server = await import("../server/serve.js");
        await server.serve({ ...options, json: out.json });
      }),
    );
  examples(command, ["cairn serve", "CAIRN_RETENTION_DAYS=7 cairn serve --port 9000 --data /var/lib/cairn"]);
};
