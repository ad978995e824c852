// Has the kernel compile two socket filters, one after the other, and runs each.
#include <linux/filter.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

static bool run_filter(unsigned char variant) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, variant),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 'x', variant, 0),
      BPF_STMT(BPF_RET | BPF_K, 1),
      BPF_STMT(BPF_RET | BPF_K, 2),
  };
  const struct sock_fprog program = {.len = sizeof code / sizeof code[0], .filter = code};
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) != 0) return false;
  if (setsockopt(ends[0], SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) != 0)
    return false;
  for (int i = 0; i < 20; ++i) {
    char text[2];
    if (write(ends[1], "xx", 2) < 0 || read(ends[0], text, sizeof text) < 0) return false;
  }
  close(ends[0]);
  close(ends[1]);
  // The kernel frees a filter late. The next one may then take its address.
  usleep(200000);
  return true;
}

int main(void) { return !(run_filter(0) && run_filter(1)); }
