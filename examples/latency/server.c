// Serves 100 requests. Two are slow, each for its own reason.
#include <stdio.h>
#include <unistd.h>

static unsigned table[256];

static unsigned hash(unsigned key) {
  for (int round = 0; round < 40; ++round) key = key * 31 + 7;
  return key;
}

static void rebuild_table(void) {
  for (unsigned key = 0; key < 256; ++key) table[key] = hash(key);
}

static void wait_for_disk(void) { usleep(50000); }

static unsigned handle(unsigned request) {
  if (request == 37) wait_for_disk();
  if (request == 80) rebuild_table();
  return table[hash(request) % 256];
}

int main(void) {
  unsigned sum = 0;
  for (unsigned request = 0; request < 100; ++request) sum += handle(request);
  printf("%u\n", sum);
  return 0;
}
