// Mappings: what is at a range of addresses, and which record said so.
#pragma once

#include <compare>
#include <memory>
#include <string>
#include <string_view>

#include "pevent/types.hpp"

namespace ptsb::model {

using pevent::Address;
using pevent::Pid;
using pevent::raw;
using pevent::Tid;

enum class Backing : std::uint8_t {
  file,
  deleted_file,  // the name ends in " (deleted)"
  vdso,
  anonymous,  // also [heap], [stack], memfds, and files whose name the kernel could not give
  kernel,
  module,
  kernel_symbol,  // a BPF program or trampoline
  patch,          // kernel text that was changed; `offset` counts in the recording's patch bytes
  jit,            // code in the jitdump that `name` names
};

// The name that a file had before the kernel marked it as deleted.
std::string_view without_deleted_mark(std::string_view name);
// What backs a user-space mapping of this name.
Backing backing_of(std::string_view name);
Backing kernel_backing_of(std::string_view name);

// All 0 if the record had none.
struct Inode {
  std::uint32_t major = 0, minor = 0;
  std::uint64_t number = 0, generation = 0;

  auto operator<=>(const Inode&) const = default;
};

// False unless both are known.
bool are_other_files(const Inode& one, const Inode& other);

// A mapping as its record announced it. When later mappings split it, or a fork copies it, all the
// resulting Mappings share this one Origin.
struct Origin {
  Address begin{}, end{};
  std::uint64_t offset = 0;  // the record's pgoff
  std::string name;
  Backing backing = Backing::file;
  bool executable = true;
  std::string build_id;  // raw bytes, if the record had one
  Inode inode{};
  Pid pid = pevent::no_pid;
  pevent::Time time{};
  std::uint64_t record_offset = 0;
  // It comes from RecordingBuilder::map(), so its bytes may be new even if all of the above is not.
  bool is_callers_own = false;
  bool is_local_file = false;  // see CodeMapping
  // For anonymous memory: the file that was mapped here before, whose code may have been copied in.
  std::shared_ptr<const Origin> copy_of{};
};

// Whether the records show no other code at the addresses that both share, as when mprotect
// announces a mapping again. All anonymous memory counts as the same.
bool same_code(const Origin& one, const Origin& other);

// A range of an Origin that no later mapping has replaced.
struct Mapping {
  Address begin{}, end{};
  std::shared_ptr<const Origin> origin;

  [[nodiscard]] std::uint64_t offset_of(Address address) const {
    return origin->offset + (address - origin->begin);
  }
};

}  // namespace ptsb::model
