// These jobs are for job.test.js alone.

import { readFileSync } from "node:fs";

import { Job } from "#mrhost";

export class Where extends Job {
  map(key, value) {
    if (value === "!") throw new Error("refused");
    this.status("mapped");
    const side = readFileSync("side.txt", "utf8");
    this.write(key, [value, `${this.inputPath} ${this.inputName} ${side}`]);
  }
}

export class Spending extends Job {
  static inputs = ["orders", "items"];

  mapOrders(_, order) {
    this.write(order.id, order.customer);
  }

  mapItems(_, item) {
    this.write(item.order, item.cents);
  }

  reduce(key, orders, items) {
    this.write(orders[0], [...items].reduce((sum, cents) => sum + cents, 0));
  }
}
