// usage: reload LIBRARY...
// Loads, calls and unloads the libraries in turn. Fails unless all come to lie at one address.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

int main(int count, char** words) {
  void* base = NULL;
  unsigned state = 0;
  for (int round = 0; round < 8; ++round) {
    for (int i = 1; i < count; ++i) {
      void* library = dlopen(words[i], RTLD_NOW);
      void* compute = library ? dlsym(library, "compute") : NULL;
      Dl_info place;
      if (!compute || !dladdr(compute, &place) || (base && base != place.dli_fbase)) return 1;
      base = place.dli_fbase;
      state = ((unsigned (*)(unsigned))compute)(state);
      dlclose(library);
    }
  }
  return base == NULL;
}
