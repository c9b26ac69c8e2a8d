import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { describeFully } from "./shared/describe-checkpoint.js";
import { REF_HELP, sessionOption } from "./shared/options.js";

export const show: Definition = (command) => {
  command
    .argument("[ref]", REF_HELP, "latest")
    .addOption(sessionOption())
    .action(
      withContext(async (context, _options, ref: string) => {
        const checkpoint = await context.resolve(ref);
        context.out.result(checkpoint, () => describeFully(checkpoint));
      }),
    );
  addExamples(command, ["cairn show --session run-42", "cairn show before-refactor --session run-42 --json"]);
};
