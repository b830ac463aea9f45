/** Every choice of a run comes from here, so its seed is all that is needed to repeat it. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
  }

  /** From 0 to just under 1: a counter, scrambled by MurmurHash3's finaliser. */
  next(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  /** Both ends included. */
  int(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  pick<Choice>(choices: readonly Choice[]): Choice {
    return choices[this.int(0, choices.length - 1)];
  }

  shuffled<Entry>(entries: readonly Entry[]): Entry[] {
    const left = [...entries];
    return entries.map(() => left.splice(this.int(0, left.length - 1), 1)[0]);
  }

  /** From `least` to `most` results of `make`. */
  some<Entry>(least: number, most: number, make: (position: number) => Entry): Entry[] {
    return Array.from({ length: this.int(least, most) }, (_, position) => make(position));
  }

  uuid(): string {
    return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => this.int(0, 15).toString(16));
  }
}
