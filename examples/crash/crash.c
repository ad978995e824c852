/* Crashes by calling through a function pointer that it has overwritten. See docs/crash.md. */
#include <stdio.h>

struct request {
  char name[16];
  void (*reply)(const char* name);
};

static void greet(const char* name) { printf("Hello, %s\n", name); }

static void set_name(struct request* request, const char* name) {
  for (char* out = request->name; (*out++ = *name++) != '\0';) continue;
}

static void respond(const struct request* request) {
  request->reply(request->name);
  fflush(stdout);
}

static void serve(const char* name) {
  struct request request = {.reply = greet};
  set_name(&request, name);
  respond(&request);
}

int main(void) {
  serve("Ada");
  serve("Augusta Ada King, Countess of Lovelace, of Ockham Park");
  return 0;
}
