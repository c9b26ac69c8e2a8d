import type { ComponentChildren, VNode } from "preact";
import { workspaceVolumes } from "../../client/index.js";
import { Conversation } from "../conversation/conversation.js";
import type { Contents, Parent } from "../data/contents.js";
import { conversationParts, hasConversation } from "../data/conversation-parts.js";
import { hrefOf, type SessionAddress, type ShareAddress, TABS, type Tab } from "../lib/address.js";
import { go } from "../lib/navigation.js";
import { legible } from "../lib/printable.js";
import { Boundary, Empty } from "../ui/load-states.js";
import { Files } from "./files.js";
import { State } from "./state.js";

interface TabsProps {
  contents: Contents;
  parent: Parent;
  address: SessionAddress | ShareAddress;
  details: ComponentChildren;
}

function defaultTab(contents: Contents): Tab {
  if (hasConversation(contents)) return "conversation";
  if (workspaceVolumes(contents).length > 0) return "files";
  return Object.keys(contents.parts).length > 0 ? "state" : "details";
}

function Panel({ tab, contents, parent, address, details }: TabsProps & { tab: Tab }): VNode {
  if (tab === "state") return <State contents={contents} parent={parent} />;
  if (tab === "details") return <div class="scroll padded">{details}</div>;

  const choices = tab === "files" ? workspaceVolumes(contents) : conversationParts(contents);
  const choice = choices.find((name) => name === address.part) ?? choices[0];
  if (choice === undefined) {
    return tab === "files" ? (
      <Empty title="No files">
        <p>
          Save with <code>cairn save --workspace DIR</code> to keep a folder's files in each checkpoint.
        </p>
      </Empty>
    ) : (
      <Empty title="No conversation">
        <p>
          Save a transcript or a list of messages as a part named <code>history</code> to read it here.
        </p>
      </Empty>
    );
  }
  const picker = (
    <select
      aria-label={tab === "files" ? "Volume" : "Part"}
      value={choice}
      onChange={(event) => go({ ...address, tab, part: event.currentTarget.value, file: undefined })}
    >
      {choices.map((name) => (
        <option key={name} value={name}>
          {legible(name)}
        </option>
      ))}
    </select>
  );
  if (tab === "conversation") return <Conversation contents={contents} parent={parent} part={choice} picker={picker} />;
  const hrefOfFile = (file: string): string => hrefOf({ ...address, tab, file });
  return (
    <Files
      contents={contents}
      parent={parent}
      volume={choice}
      path={address.file}
      hrefOfFile={hrefOfFile}
      picker={picker}
    />
  );
}

/** What is inside a checkpoint. */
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
      <Boundary key={tab === "state" ? tab : `${tab} ${contents.key}`}>
        <Panel {...props} tab={tab} />
      </Boundary>
    </>
  );
}
