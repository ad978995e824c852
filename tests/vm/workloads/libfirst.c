// A library of the same size as libsecond, with other code.
#include "work.h"

unsigned compute(unsigned seed) { return work(seed, 300); }
