import { Annotation, DeltaChannel, interrupt, Send, START, StateGraph } from "@langchain/langgraph";

/** What the nodes of one graph do outside its state. */
export interface World {
  ran: string[];
  /** While this is set, the nodes that can fail do. */
  failing: boolean;
}

const KINDS = ["plain", "ask", "ask", "fail", "parallel", "send", "subgraph", "subgraph", "companion"];

/** A random line of stages. A stage of the kinds `send`, `subgraph` and `companion` has a line of its own. */
export function randomStages(pick, path = "n") {
  const kinds = path.length > 2 ? KINDS.slice(0, 4) : KINDS;
  return Array.from({ length: path === "n" ? pick([3, 4]) : pick([1, 2, 2]) }, (_, index) => {
    const [name, kind] = [`${path}${index}`, pick(kinds)];
    const stages = KINDS.indexOf(kind) > 4 ? randomStages(pick, name) : undefined;
    return { name, kind, stages };
  });
}

/**
 * Builds the stages into a graph. Every node records how much state it saw, so a wrong state shows in `world.ran` too.
 *
 * When a node fails, LangGraph stops those beside it wherever they are, which depends on the saver's speed. So no node
 * fails beside a subgraph. Parallel calls must not share a namespace, so none of them keeps its state.
 */
export function build(stages, world: World, isParallel = false) {
  const State = Annotation.Root({
    log: Annotation({ reducer: (a, b) => a.concat(b), default: () => [] }),
    delta: () => new DeltaChannel((list = [], writes) => list.concat(...writes), { snapshotFrequency: 4 }),
  });
  const note = (text, { log, delta = [] }) => {
    world.ran.push(`${text} after ${log.length} and ${delta.length}`);
    return { log: [text], delta: [text] };
  };
  const plain = (name) => (state) => note(name, state);
  const asking = (name) => (state) => note(`${name}=${interrupt(`${name} ${state.log[0]}`)}`, state);
  const failing = (name) => async (state) => {
    // The nodes beside it finish first.
    await new Promise((resolve) => setTimeout(resolve, 0));
    if (world.failing && !isParallel) throw new Error("failed on purpose");
    return note(name, state);
  };

  const graph = new StateGraph(State);
  let previous = START;
  for (const { name, kind, stages: inner } of stages) {
    const keepsState = kind === "companion" && !isParallel;
    const subgraph =
      inner && build(inner, world, isParallel || kind === "send").compile(keepsState ? { checkpointer: true } : {});
    const calling = async (state) => {
      const { log, delta } = await subgraph.invoke({ log: [state.item ?? name], delta: [name] });
      return note(`${name}(${log.join()};${delta.length})`, state);
    };
    const nodes = {
      plain: { [name]: plain(name) },
      ask: { [name]: asking(name) },
      fail: { [name]: failing(name) },
      parallel: { [`${name}a`]: plain(`${name}a`), [`${name}b`]: (name.endsWith("0") ? failing : asking)(`${name}b`) },
    }[kind] ?? { [name]: calling };
    for (const [node, run] of Object.entries(nodes)) {
      graph.addNode(node, run);
      if (kind !== "send") graph.addEdge(previous, node);
    }
    if (kind === "send") {
      const sends = (state) => ["x", "y"].map((item) => new Send(name, { ...state, item: `${state.log[0]}${item}` }));
      graph.addConditionalEdges(previous, sends, [name]);
    }
    previous = name;
    if (kind === "parallel") graph.addNode(name, plain(name)).addEdge(Object.keys(nodes), name);
  }
  return graph;
}
