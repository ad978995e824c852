// Busy work whose branches depend on its seed, so that no two stretches of a trace look alike.
#pragma once

static inline unsigned work(unsigned seed, unsigned steps) {
  volatile unsigned state = seed;
  for (unsigned step = 0; step < steps; ++step) {
    state = state * 1103515245 + 12345;
    if (state & 0x10000) state += step;
    if (state & 0x800000) state ^= seed;
  }
  return state;
}
