/* A cache keeps a pointer to a session that a timeout has freed. */
#include <stdlib.h>

struct session {
  void (*on_data)(void);
};

static struct session* cached;

static void ignore(void) {}

static void open_session(void) {
  cached = malloc(sizeof *cached);
  cached->on_data = ignore;
}

static void expire(struct session* session) { free(session); }

static void log_line(void) { free(malloc(100)); }

static void deliver(void) { cached->on_data(); }

int main(void) {
  open_session();
  deliver();
  log_line();
  expire(cached);
  deliver();
  return 0;
}
