// Checked by tsc and never run: the declarations take a typed job and refuse mistakes.

import type { Defaults, InputFile, Values } from "#mrhost";
import { Job, date, decimal, float, list } from "#mrhost";
import { runReduce } from "#mrhost/testing";

class Mean extends Job {
  override defaults(): Defaults {
    // @ts-expect-error: there is no such fold.
    return { "group-by": "1", combiner: "mean" };
  }

  override map(offset: number, line: string) {
    this.write([line, offset], float(line.length));
    this.write(list([line]), { on: date("2024-03-01"), paid: decimal("1.5").plus(1), bot: false });
    // @ts-expect-error: undefined cannot be written.
    this.write(line, undefined);
  }

  *read(file: InputFile) {
    // @ts-expect-error: a line is null at the end of the file.
    yield [file.position, file.readLine().trim()];
  }

  override reduce(line: string, lengths: Values<number, [string, number]>) {
    for (const [[, offset], length] of lengths.withKeys()) this.write(line, offset + length);
  }
}

runReduce(Mean, [["a", [float(1)], [["a", 0]]]]).pairs satisfies [unknown, unknown][];
