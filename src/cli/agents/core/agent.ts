import type { HookEvent } from "./event.js";
import type { FileChange } from "./install.js";
import type { TranscriptLine } from "./lines.js";
import type { Message } from "./messages.js";

/** All that Cairn knows about one coding agent. Each agent's folder exports one, and `agents/index.ts` lists them. */
export interface Agent {
  /** The word for it on the command line, as in `cairn init claude`. */
  id: string;
  /** The `agent` of its sessions, and the `metadata.agent` of its checkpoints. */
  name: string;
  /** Its name in a sentence. */
  title: string;
  hooks: AgentHooks;
  transcript: AgentTranscript;
  resume: AgentResume;
}

/** How Cairn's hooks get into the agent's settings, and what they are told. */
export interface AgentHooks {
  files(project: string): HookFiles;
  /** The agent's folder that holds one of those files, if the file does not lie directly in it. */
  folderOf?(hookFile: string): string;
  /** The commands of Cairn's hooks in one of those files. A file that is absent or broken has none. */
  installedCommands(path: string): Promise<string[]>;
  /**
   * The changes that make the file's hooks run `command`, and that register an MCP server which is started by the words
   * `mcp`. Either is taken out if it is undefined. A file that is already right has no change.
   */
  plan(path: string, command: string | undefined, mcp?: string[]): Promise<(FileChange | undefined)[]>;
  slashCommand?: SlashCommand;
  /** What the user must still do before the agent runs the hooks, such as trusting them. */
  afterInstall?: string;
  /** Reads the JSON on a hook's standard input. It gives undefined for an event that Cairn has no use for. */
  readEvent(input: Record<string, unknown>): HookEvent | undefined;
  /** What a hook prints on standard output so that the user sees `remark`, or undefined if it must print nothing. */
  output(event: HookEvent, remark: string): string | undefined;
}

/** The files that may hold hooks. Each lies in a folder of the agent's, which `init --remove` removes if it is left empty. */
export interface HookFiles {
  project: string;
  /** The project's settings that are not shared through git, if the agent has such. */
  local?: string;
  user: string;
}

export interface SlashCommand {
  /** The file that defines `/checkpoint`, for hooks that are in `hookFile`. */
  path(hookFile: string): string;
  /** That file's text. It must contain `mark`, by which Cairn tells it from a command of the user's own. */
  text(program: string, mark: string): string;
}

/** A transcript is a file with one JSON object on each line. It may be appended to, or rewritten. */
export interface AgentTranscript {
  /** The conversation's own messages, in order, without those of its subagents. */
  readMessages(lines: Iterable<TranscriptLine>): Iterable<Message>;
  /**
   * Set if a line can change or withdraw the messages of earlier turns. Otherwise `readMessages` may be given only the
   * lines from the last prompt on.
   */
  needsAllLines?: boolean;
  /** The part of a message's id that stays when the conversation is resumed under a new id, if not all of it does. */
  lastingId?(messageId: string): string;
  /** Whether a line is in this agent's format, and in no other's. */
  recognises(record: Record<string, unknown>): boolean;
  /** The id of the conversation, as its transcript gives it. */
  conversationId(lines: Iterable<TranscriptLine>): string | undefined;
  /** Gives the whole conversation, for an agent whose transcript may leave its beginning in another file. */
  read?(transcript: string, size: number): Iterable<Buffer>;
  companions?: AgentCompanions;
}

/** The files that a transcript refers to, such as subagents' transcripts and long tool results. */
export interface AgentCompanions {
  folder(transcript: string, id: string): string;
  /** The folders inside that one which are saved and restored. Nothing else in it is read or written. */
  subfolders(id: string): string[];
  /** Copies into those folders the files that the agent keeps among other conversations'. Runs before each snapshot. */
  gather?(transcript: string, id: string): Promise<void>;
}

/** A conversation that is being resumed. */
export interface Resumed {
  id: string;
  /** The real path of the folder that the agent will be started in. */
  project: string;
}

export interface AgentResume {
  /**
   * The id to resume a conversation under, if not always its own. An agent with a database cannot go back in a
   * conversation that it already has, so there the checkpoint becomes another one beside it.
   */
  idFor?(savedId: string): string;
  /** Where the transcript must be for the agent to find it. This writes nothing, because a dry run calls it too. */
  transcriptPath(resumed: Resumed, lines: Iterable<TranscriptLine>): string;
  /**
   * For a transcript that names its companion files by their full paths, or holds an id that has changed. The function
   * that it returns is given each line of the transcript, or of a subagent's, in order, and brings it up to date.
   */
  rewriter?(resumed: Resumed, transcript: string): (line: string) => string;
  /** Does whatever else the agent needs, once the transcript is written: it may fill an index or a database. */
  register?(resumed: Resumed, transcript: string): Promise<void>;
  /** The variables that the command needs in order to find the transcript, if this process has them. */
  variables(): Record<string, string>;
  /** The words of the command that continues the conversation. */
  command(resumed: Resumed, transcript: string): string[];
}
