// A process as a debugger needs it: its ELF files, its memory, and a core file's registers.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sideband/recording.hpp"

namespace ptsb {

// A program, a library or the vdso, where it was loaded. All text is untrusted bytes.
struct LoadedObject {
  enum class Role : std::uint8_t { program, dynamic_linker, library };

  // A file that holds some of its debug information.
  struct DebugFile {
    std::string path;      // on this machine
    std::string build_id;  // in hex; may be empty
    std::string name;      // the one in .gnu_debuglink; may be empty
  };

  const CodeFile* file = nullptr;  // never null
  Role role = Role::library;
  std::uint64_t bias = 0;  // added to the addresses that it was linked for
  Address entry{}, dynamic_section{};
  std::vector<DebugFile> debug_files{};
};

// Immutable, so safe to use from several threads.
class PTSB_EXPORT ProcessImage {
 public:
  // At a time; by default, at the end. Only the end has a core file. `mode` picks the vdso.
  ProcessImage(const Recording& recording, Pid pid, Mode mode, std::optional<Time> time = {});

  // Those whose files were found, and that no later one overlaps.
  [[nodiscard]] std::span<const LoadedObject> objects() const;
  // Whether the code at `address` is the one at this offset of this file.
  [[nodiscard]] bool has_code(Address address, const CodeFile& file, std::uint64_t offset) const;
  [[nodiscard]] bool is_code(Address address) const;
  [[nodiscard]] bool is_in_plt(Address address) const;
  // Up to `size` bytes of code or of constant data; none for memory that the run could write.
  [[nodiscard]] Bytes read_constant(Address address, std::uint64_t size) const;

  [[nodiscard]] bool has_core() const;
  // Up to `size` bytes, as the core file has them.
  [[nodiscard]] Bytes read_core(Address address, std::uint64_t size) const;
  // In the order of Linux's user_regs_struct, which has 27 for x86-64 and 17 for i386; or none.
  [[nodiscard]] std::vector<std::uint64_t> core_registers(Tid thread) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace ptsb
