// Finds the bytes of a mapping, or says why there are none. This is the entry point of code/: it
// tries the user's providers, then the file, jitdump or kernel image, and last a core file.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "code/elf_file.hpp"
#include "model/mapping.hpp"
#include "sideband/code_sources.hpp"
#include "support/location.hpp"

namespace ptsb::code {

// A KSYMBOL record's address, time and offset in its file.
using KsymbolKey = std::tuple<Address, Time, std::uint64_t>;

// What the recording says about its code.
struct RecordedFacts {
  struct BuildId {
    std::string name;
    std::string id;  // raw bytes
    bool in_user_mode = false;
  };

  std::vector<BuildId> build_ids;
  std::string folder;     // the recording's; empty for standard input and raw buffers
  std::string kcore_dir;  // of a recording made with --kcore
  std::string kernel_release, hostname;
  std::optional<std::chrono::nanoseconds> written{};  // the recording file's change_time()
  // By a file's name and inode number, the offsets at which its executable mappings end.
  std::map<std::pair<std::string, std::uint64_t>, std::set<std::uint64_t>> mapped_ends{};
  // The files that were mapped under each name with no build id of their own; at most a few.
  std::map<std::string, std::vector<model::Inode>, std::less<>> inodes{};
  std::set<std::string, std::less<>> mapped_with_id{};  // the names of the others
  std::set<Pid> processes{};                            // by the pids of the kernel that recorded
  std::map<KsymbolKey, Bytes> bpf_functions{};          // the code that BPF_PROG_INFO has for each
  std::set<Address> reused_ksymbols{};  // the starts of those whose memory another also had
};

std::chrono::nanoseconds change_time(const struct stat& status);

// Why code was not found.
struct Missing {
  GapCause cause = GapCause::file_missing;
  std::string file;                     // as the recording names it
  std::string detail;                   // for example the build id wanted and the one found
  std::string build_id{};               // the one wanted, as raw bytes, if the recording has it
  const CodeFile* too_short = nullptr;  // the file that was found, if it ends before this code

  // Appends to the detail, unless it is there already.
  void explain(const std::string& reason) {
    if (detail.find(reason) == std::string::npos) detail += (detail.empty() ? "" : "; ") + reason;
  }
};

using ptsb::Proof;

struct File;
class Kallsyms;
class SearchPaths;

// A file that code was taken from, and the proof that it is the right build.
struct FoundFile {
  CodeFile code;
  const File* source = nullptr;
  Proof proof = Proof::unverified;
  std::string build_id;      // the recorded one, as raw bytes, if there is one
  std::string sysroot_path;  // where a sysroot keeps it; empty if it is part of the recording
  std::string inode_path{};  // another such path, if only its inode tells it from another file
  std::string doubt_path{};  // where a sysroot needs a mark to keep what speaks against the file
};

struct Function {
  std::string_view name;     // untrusted bytes that live as long as the finder
  std::uint64_t offset = 0;  // of the address asked for, from the function's start
  std::uint64_t size = 0;    // 0 if it is not known
};

// How the skeleton of a unit that was built with -gsplit-dwarf names the rest of it.
struct SplitUnitName {
  std::string_view folder, file;
  std::uint64_t id = 0;
};

// A .dwo or .dwp file, and the paths in a sysroot at which it would be found, the best first.
struct DebugPart {
  const File* file = nullptr;
  std::vector<std::string> sysroot_paths;
};

// The result for [begin, end), which holds the address asked for. Either `file` is set, and
// `offset` is the file offset of `begin`, or `missing` is. Both live as long as the finder.
struct CodeRange {
  Address begin{}, end{};
  const CodeFile* file = nullptr;
  std::uint64_t offset = 0;
  const Missing* missing = nullptr;
  bool is_assumed = false;  // see Proof::assumed
};

// Code that a JIT compiler put at an address, by loading or by moving it.
struct JitLoad {
  std::shared_ptr<const model::Origin> origin;  // Backing::jit
  std::uint64_t timestamp = 0;
  bool clock_is_tsc = false;  // else it is CLOCK_MONOTONIC
};

// What a process has mapped at the end, or nothing if the recording has no such process.
using LastMappings = std::function<std::optional<std::vector<model::Mapping>>(Pid)>;

// What the finder needs from the timeline.
struct RecordedLayout {
  model::Origin kernel;        // the kernel's mapping; empty if there is no record of it
  Bytes patches;               // the bytes that Backing::patch mappings point into
  LastMappings last_mappings;  // a core file must agree with them
};

struct EarlySearch;

// Safe to use from several threads. Files are opened when first needed, and once.
class CodeFinder {
 public:
  // Throws std::runtime_error if a file that the user named is not there, or is the wrong kind.
  CodeFinder(std::unique_ptr<EarlySearch> early, const RecordedLayout& layout);
  ~CodeFinder();

  // `address` must lie in `origin`, and the result stays within the origin and the file. `mode`
  // picks the vdso. `process` runs the code, and differs from the origin's pid after a fork.
  // `lasts_to_end` says that the origin is still mapped when the recording ends, so a core file may
  // hold its bytes.
  [[nodiscard]] CodeRange locate(const model::Origin& origin, Address address, Mode mode,
                                 Pid process, bool lasts_to_end) const;
  // For a kernel address that no record maps. A kcore or vmlinux may still hold it.
  [[nodiscard]] CodeRange locate_in_kernel(Address address) const;

  // Whether it maps the code of a program or a library, and not data or a JIT compiler's cache.
  [[nodiscard]] bool is_linked_code(const model::Origin& origin) const;

  [[nodiscard]] std::optional<ElfFile::CoreSignal> core_signal() const;
  // The core file of this process, or null.
  [[nodiscard]] const File* core_file(Pid process) const;
  [[nodiscard]] bool has_providers() const;
  // Whether the user wants code that may not be what ran to be taken on trust.
  [[nodiscard]] bool is_forced() const;

  void warn(std::string warning) const;
  [[nodiscard]] std::vector<std::string> warnings() const;

  [[nodiscard]] const SearchPaths& paths() const;
  // Where a kallsyms or a modules file would be read from.
  [[nodiscard]] std::vector<pevent::support::Location> kernel_text_files() const;
  // `file` must come from this finder.
  [[nodiscard]] const FoundFile& found_file(const CodeFile& file) const;

  // The rest is for symbol lookup. A CodeFile must come from this finder, and results live as long
  // as the finder.

  // The separate file with its symbols and DWARF, or null.
  [[nodiscard]] const File* debug_file(const CodeFile& file) const;
  // The dwz file that holds a part of this file's DWARF, or null.
  [[nodiscard]] const File* shared_debug_file(const File& dwarf) const;
  // The .dwp files, and the .dwo files for one unit, that may hold its split units.
  [[nodiscard]] std::vector<DebugPart> dwarf_packages(const CodeFile& file) const;
  [[nodiscard]] std::vector<DebugPart> split_unit_files(const CodeFile& file,
                                                        const SplitUnitName& unit) const;
  // The jitdump from which `perf inject --jit` made this file, or null.
  [[nodiscard]] const File* injected_jitdump(const CodeFile& file) const;
  // From kallsyms, or else from vmlinux. May be empty.
  [[nodiscard]] const Kallsyms& kernel_symbols() const;
  // The copy of /proc/modules beside the kcore, or null.
  [[nodiscard]] const File* kernel_modules() const;
  // For Kind::kernel. Also knows the ranges that KSYMBOL records name, and module files.
  [[nodiscard]] std::optional<Function> kernel_function(const CodeFile& file,
                                                        Address address) const;
  // For Kind::jit. `offset` is a file offset in the jitdump.
  [[nodiscard]] std::optional<Function> jit_function(const CodeFile& file,
                                                     std::uint64_t offset) const;
  // /tmp/perf-PID.map, or null.
  [[nodiscard]] const File* perf_map(Pid pid) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ptsb::code
