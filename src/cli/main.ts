#!/usr/bin/env node
import { hasCode } from "./frame/errors.js";

// `cairn cat … | head` closes the pipe early, which is no failure.
process.stdout.on("error", (error) => process.exit(hasCode(error, "EPIPE") ? 0 : 1));

const { runProgram } = await import("./frame/program.js");
process.exitCode = await runProgram(process.argv.slice(2));
