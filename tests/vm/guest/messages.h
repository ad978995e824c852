// The guest speaks to the plugin through cpuid, with one of these leaves in eax.
#pragma once

enum {
  // The kernel has booted. rdx is the address of __switch_to, and rcx the caller's pid << 32 | tid.
  message_kernel = 0x50540000,
  // rdx points to the name of the case that begins, or to "" when it ends.
  message_case,
};

enum { case_name_size = 128 };
