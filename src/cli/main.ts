#!/usr/bin/env node
import { hasCode } from "./frame/errors.js";

// `cairn cat … | head` closes the pipe early, which is no failure. A command that fails right after printing still must.
process.stdout.on("error", (error) => (hasCode(error, "EPIPE") ? setImmediate(() => process.exit()) : process.exit(1)));
// A remark that nobody reads must not stop a command midway.
process.stderr.on("error", () => {});

const { runProgram } = await import("./frame/program.js");
process.exitCode = await runProgram(process.argv.slice(2));
