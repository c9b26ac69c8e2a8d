import { ActionContext, type Selection } from "../../actions/context.js";
import { Output } from "./output.js";
export interface GlobalOptions extends Selection {
  json?: boolean;
  data?: string;
}

/**
 * What every command is given: a context for the actions that it calls, the global options, and the terminal's output.
 */
export class Context extends ActionContext {
  readonly out: Output;
  readonly options: GlobalOptions;

  constructor(options: GlobalOptions) {
    const out = new Output(options.json === true);
    super(options, out);
    this.options = options;
    this.out = out;
  }
}
