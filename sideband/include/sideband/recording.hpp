// An Intel PT recording with its sideband read and its code within reach.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pevent/error.hpp"
#include "sideband/items.hpp"

struct pt_config;

namespace pevent {
class Reader;
}

namespace ptsb {

class CodeProvider;
class Recording;
class RecordingBuilder;

namespace flow {
struct Parts;
const Parts& parts_of(const Recording& recording);
}  // namespace flow

// A file on its way from a debuginfod server.
struct Download {
  std::string_view name;              // as the recording has it; untrusted bytes
  std::uint64_t bytes = 0, size = 0;  // both are 0 until a server has answered
  bool is_over = false;
};

// Where to look for code. An empty path is not used.
struct CodeSearch {
  std::string sysroot;       // the recorded machine's files; without it, this machine's
  std::string build_id_dir;  // perf's build-id cache; by default where perf keeps it
  std::string kcore;         // a kcore file, or a folder with kcore, kallsyms and modules
  std::string vmlinux;
  std::string core;  // a core file, for code that was in no file
  bool ignore_build_ids = false;
  // Asked in order, before any file. See code_provider.hpp.
  std::vector<std::shared_ptr<CodeProvider>> providers{};
  std::vector<std::string> more_sysroots{};  // after `sysroot`, such as one for each container
  // Is called at least once a second during a download, from the thread that needs the file.
  std::function<void(const Download&)> on_download{};
};

// The trace of one CPU or of one thread.
struct TraceBuffer {
  Cpu cpu = no_cpu;
  Tid tid = no_tid;
  std::uint64_t size = 0;
};

// Trace and sideband that came from somewhere other than a perf.data. The bytes stay the
// caller's, and must outlive the Recording.
struct RawRecording {
  struct Buffer {
    Bytes trace;
    Cpu cpu = no_cpu;
    Tid tid = no_tid;
    Bytes records;  // bare perf records, as the ring beside this trace held them
  };

  std::vector<Buffer> buffers;
  Bytes records;  // more of them, such as the mappings that existed at the start
  std::uint64_t sample_type = 0;
  std::uint16_t time_shift = 0;
  std::uint32_t time_mult = 0;  // 0: perf time and TSC cannot be converted
  std::uint64_t time_zero = 0;
  const pt_config* config = nullptr;  // CPU, errata and clock ratios; copied
};

// A range of an address space, and the record that put it there.
struct MappedRange {
  Pid pid = no_pid;
  Address begin{}, end{};
  std::uint64_t offset = 0;  // of `begin` in the file
  std::string name;          // untrusted bytes
  Time time{};
  std::uint64_t record_offset = 0;
};

struct AddressChange {
  enum class Kind : std::uint8_t { mapped, inherited, dropped_by_exec, unmapped };

  Kind kind = Kind::mapped;
  Time time{};
  std::uint64_t record_offset = 0;  // of the MMAP, FORK or COMM record
  MappedRange range;
};

// Cheap to copy, immutable, and safe to use from several threads.
class PTSB_EXPORT Recording {
 public:
  // `path` is a perf.data in any form, "-" for standard input, or a folder with perf.data and
  // sysroot/. A damaged recording opens as far as it can be read; see damage().
  static pevent::Result<Recording> open(const std::string& path, const CodeSearch& search = {});
  static pevent::Result<Recording> from_raw(const RawRecording& raw, const CodeSearch& search = {});

  [[nodiscard]] std::span<const TraceBuffer> buffers() const;
  // The perf.data that it was read from, or null.
  [[nodiscard]] const pevent::Reader* file() const;
  // What could not be read. If there is any, results are incomplete.
  [[nodiscard]] std::span<const pevent::Error> damage() const;
  // What a user should know about the code used so far, such as an unpatched vmlinux.
  [[nodiscard]] std::vector<std::string> warnings() const;

  // Every thread that the sideband names, with its last comm, in order of `serial` from 1.
  [[nodiscard]] std::vector<Thread> threads() const;
  // The executable mappings at a time; by default, at the end. no_pid is the kernel.
  [[nodiscard]] std::vector<MappedRange> mappings(Pid pid, std::optional<Time> time = {}) const;
  [[nodiscard]] std::vector<AddressChange> history(Pid pid, Address address) const;

 private:
  friend RecordingBuilder;
  friend const flow::Parts& flow::parts_of(const Recording& recording);
  explicit Recording(std::shared_ptr<const flow::Parts> parts) : parts_(std::move(parts)) {}
  std::shared_ptr<const flow::Parts> parts_;
};

}  // namespace ptsb
