import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { complete } from "./model";
import { Planner } from "./planner";

const State = Annotation.Root({ plan: Annotation<string>(), report: Annotation<string>() });

const graph = new StateGraph(State)
  .addNode("planner", async () => ({ plan: await new Planner().plan("move the shed") }))
  .addNode("worker", async (state) => {
    return { report: await complete(`Carry out these steps:\n${state.plan.slice(0, 110)}`) };
  })
  .addEdge(START, "planner")
  .addEdge("planner", "worker")
  .compile();

graph.invoke({ plan: "" }).then((state) => console.log(state.report));
