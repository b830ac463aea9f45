import baseline from "../baselines/synchronous.ts";
import { withModel } from "../model.ts";

export default withModel(baseline);
