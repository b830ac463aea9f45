import baseline from "../baselines/synchronous.ts";
import { withModel } from "../with-model.ts";

export default withModel(baseline);
