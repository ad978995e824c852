// Copies a recording and the code that it needs into one folder, to be decoded elsewhere.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sideband/flow.hpp"

namespace ptsb {

struct PackOptions {
  std::string folder;        // must be new or empty
  bool debug_files = false;  // also the separate files with symbols and source lines
  std::function<void(const Item&, const Flow&)> observe;  // sees all that is decoded
  std::function<void(const Flow&)> finished;              // sees the flow after its last item
};

// What a pack took from this machine, for the user to review before sending it.
struct Packed {
  struct Copy {
    enum class Kind : std::uint8_t {
      file,
      pages_run,       // of a kcore or a core file, only the pages whose code ran
      kernel_symbols,  // from kallsyms or vmlinux; there is no `path`
    };
    Kind kind = Kind::file;
    std::string path;  // of a `file`, empty for this machine's vdso
  };
  struct Refusal {
    std::string path, reason;
  };

  std::vector<Copy> copies;       // a file that is stored twice is listed twice
  std::vector<Refusal> refusals;  // files that are needed, but may not be copied
  std::uint64_t files = 0;        // of code
  std::uint64_t bytes = 0;        // with the recording
};

// Decodes the whole recording, then writes the folder, which appears whole or not at all. Throws
// pevent::Exception if it cannot, and std::invalid_argument unless Recording::file() is set.
// Ctrl-C waits until the folder is written, but only if the program has no other thread.
PTSB_EXPORT Packed pack(const Recording& recording, const PackOptions& options);

// Whether a file that is sent to others may hold a copy of this code. A recording can name any
// file of this machine, so one outside the sysroot must really be a program or a jitdump.
struct CopyPermission {
  bool in_sysroot = false;
  std::string objection;  // empty if it may be copied
};

PTSB_EXPORT CopyPermission copy_permission(const Recording& recording, const CodeFile& file);

}  // namespace ptsb
