// The smallest dynamic program: nearly all of its flow is the loader's.
#include <stdio.h>

int main(void) { return puts("hello") < 0; }
