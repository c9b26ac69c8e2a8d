import { examine } from "../actions/doctor.js";
import { CliError } from "../base/errors.js";
import { plural, table } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";

export const doctor: Definition = (command) => {
  command
    .description(
      "Save, read back and delete a small and a large checkpoint, time the server, and say what to fix. " +
        "It takes an owner's token, CAIRN_ADMIN_TOKEN, or both.",
    )
    .option("--data <folder>", "the data folder of `cairn serve` (default: .cairn)")
    .action(
      withContext(async ({ options, out }) => {
        const { url, findings } = await examine(options);
        const failures = findings.filter(({ state }) => state === "failed");
        out.result({ url, ok: failures.length === 0, findings }, () => [
          ...table(
            findings.flatMap(({ state, check, message, fix }) => [
              [state, check, message],
              ...(fix ? [["", "", fix]] : []),
            ]),
          ),
          ...(failures.length === 0 ? [`${url} works.`] : []),
        ]);
        const [first] = failures;
        if (first)
          throw new CliError(first.code ?? "FAILED", `${plural(failures.length, "check")} of ${url} failed`, first.fix);
      }),
    );
  addExamples(command, ["cairn doctor", "cairn doctor --url https://cairn.example.com --json"]);
};
