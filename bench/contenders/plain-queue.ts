import baseline from "../baselines/plain-queue.ts";
import { withModel } from "../model.ts";

export default withModel(baseline);
