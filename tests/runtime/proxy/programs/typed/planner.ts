import { complete } from "./model";

export class Planner {
  plan(job: string): Promise<string> {
    return complete(`Plan this job: ${job}`);
  }
}
