import type { ComponentChildren, VNode } from "preact";
import { workspaceVolumes } from "../../client/index.js";
import { isLangGraphCheckpoint } from "../../formats/langgraph/parts.js";
import { ConversationTab } from "../conversation/conversation-tab.js";
import type { Ancestry } from "../conversation/first-checkpoint.js";
import type { CheckpointContents, ParentContents } from "../data/contents.js";
import { conversationParts, hasConversation } from "../data/conversation-parts.js";
import { hrefOf, type SessionAddress, type ShareAddress, TABS, type Tab } from "../lib/address.js";
import { navigate } from "../lib/navigation.js";
import { printable } from "../lib/printable.js";
import { EmptyState, ErrorBoundary } from "../ui/load-states.js";
import { Scroller } from "../ui/scroller.js";
import { FilesTab } from "./files-tab.js";
import { StateTab } from "./state-tab.js";

interface TabsProps {
  contents: CheckpointContents;
  parent: ParentContents;
  /** For a subgraph's first step: the checkpoint that its messages came from. */
  caller?: CheckpointContents;
  ancestry?: Ancestry;
  address: SessionAddress | ShareAddress;
  details: ComponentChildren;
}

function defaultTab(contents: CheckpointContents): Tab {
  if (hasConversation(contents)) return "conversation";
  if (workspaceVolumes(contents).length > 0) return "files";
  return Object.keys(contents.parts).length > 0 ? "state" : "details";
}

function Panel({ tab, contents, parent, caller, ancestry, address, details }: TabsProps & { tab: Tab }): VNode {
  if (tab === "state") return <StateTab contents={contents} parent={parent} />;
  if (tab === "details")
    return (
      <Scroller label="Details" class="padded">
        {details}
      </Scroller>
    );

  const choices = tab === "files" ? workspaceVolumes(contents) : conversationParts(contents);
  const choice = choices.find((name) => name === address.part) ?? choices[0];
  if (choice === undefined) {
    return tab === "files" ? (
      <EmptyState title="No files">
        <p>
          Save with <code>cairn save --workspace DIR</code> to keep a folder's files in each checkpoint.
        </p>
      </EmptyState>
    ) : (
      <EmptyState title="No conversation">
        <p>
          {isLangGraphCheckpoint(contents) ? (
            "No channel has a value yet."
          ) : (
            <>
              Save a transcript or a list of messages as a part named <code>history</code> to read it here.
            </>
          )}
        </p>
      </EmptyState>
    );
  }
  const picker = (
    <select
      aria-label={tab === "files" ? "Volume" : "Part"}
      value={choice}
      onChange={(event) => navigate({ ...address, tab, part: event.currentTarget.value, file: undefined })}
    >
      {choices.map((name) => (
        <option key={name} value={name}>
          {printable(name)}
        </option>
      ))}
    </select>
  );
  if (tab === "conversation") {
    const onFind = (find: string): void => navigate({ ...address, find });
    return (
      <ConversationTab {...{ contents, parent, caller, ancestry, picker, onFind }} part={choice} find={address.find} />
    );
  }
  const hrefOfFile = (file: string): string => hrefOf({ ...address, tab, file });
  return (
    <FilesTab
      contents={contents}
      parent={parent}
      volume={choice}
      path={address.file}
      hrefOfFile={hrefOfFile}
      picker={picker}
    />
  );
}

/** The tabs that show a checkpoint's contents, and the panel of the open tab. */
export function Tabs(props: TabsProps): VNode {
  const { address, contents } = props;
  const tab = address.tab ?? defaultTab(contents);
  return (
    <>
      <nav class="tabs" aria-label="Contents">
        {TABS.map((name) => (
          <a
            key={name}
            href={hrefOf({ ...address, tab: name, part: undefined, file: undefined })}
            aria-current={name === tab}
          >
            {name}
          </a>
        ))}
      </nav>
      <ErrorBoundary key={tab === "state" ? tab : `${tab} ${contents.key}`}>
        <Panel {...props} tab={tab} />
      </ErrorBoundary>
    </>
  );
}
