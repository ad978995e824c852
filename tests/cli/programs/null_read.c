/* Faults in the first instruction of a function, which therefore never shows in the trace. */
static const int* volatile nowhere;

__attribute__((noinline)) int fetch(const int* place) { return *place; }

int main(void) { return fetch(nowhere) + 1; }
