// Checked by tsc and never run: the declarations take a typed job and refuse mistakes.

import { type Defaults, Job, type Values, float } from "#mrhost";
import { runReduce } from "#mrhost/testing";

class Mean extends Job {
  override defaults(): Defaults {
    // @ts-expect-error: there is no such fold.
    return { "group-by": "1", combiner: "mean" };
  }

  override map(offset: number, line: string) {
    this.write([line, offset], float(line.length));
    // @ts-expect-error: a boolean cannot be written.
    this.write(line, true);
    // @ts-expect-error: tuples do not nest.
    this.write([[line]], null);
  }

  override reduce(line: string, lengths: Values<number, [string, number]>) {
    for (const [[, offset], length] of lengths.withKeys()) this.write(line, offset + length);
  }
}

runReduce(Mean, [["a", [float(1)], [["a", 0]]]]).pairs satisfies [unknown, unknown][];
