import baseline from "../baselines/plain-queue.ts";
import { withModel } from "../with-model.ts";

export default withModel(baseline);
