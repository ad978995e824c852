/* Counts words and numbers. Which is the common case, only a profile can tell the compiler. */
#include <stdio.h>

static int words, numbers;

__attribute__((noinline)) static const char* skip_token(const char* text) {
  if (*text >= '0' && *text <= '9') {
    ++numbers;
  } else {
    ++words;
  }
  while (*text != '\0' && *text != ' ') ++text;
  return text;
}

int main(int count, char** arguments) {
  const char* const text = count > 1 ? arguments[1] : "the quick fox jumps over 1 lazy dog";
  for (int round = 0; round < 20; ++round) {
    for (const char* at = text; *at != '\0';) at = *at == ' ' ? at + 1 : skip_token(at);
  }
  printf("%d words, %d numbers\n", words, numbers);
  return 0;
}
