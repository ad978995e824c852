// Which files supply a recording's code, how each is verified, and which are missing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sideband/recording.hpp"

namespace ptsb {

// What shows that a file holds the code that ran.
enum class Proof : std::uint8_t {
  build_id,    // it has the recorded build id
  snapshot,    // it was written from the running code, as a kcore, a core or a jitdump is
  unverified,  // nothing: the recording has no build id for it
  forced,      // nothing: the user turned the check off
  provided,    // the caller's word: a CodeProvider, or CodeMapping::is_local_file
  assumed,     // nothing, and there is reason to doubt it; flow in it has Doubt::assumed_code
};

// Where the bytes of a CodeFile came from. All text is untrusted bytes.
struct CodeSource {
  const CodeFile* file = nullptr;  // never null in an answer
  Proof proof = Proof::unverified;
  std::string build_id;      // the recorded one, in hex; empty if there is none
  std::string path;          // on this machine; empty if the bytes are in no file on disk
  std::string sysroot_path;  // where a sysroot would keep it; empty if it has no such path
};

// Code that was looked for and not found.
struct MissingCode {
  GapCause cause = GapCause::file_missing;
  std::string file, detail;  // as in a Gap
  std::string build_id;      // the one that is wanted, in hex; empty if the recording has none
};

// All that one Flow looked up: the code that ran, and the code that it tried in order to tell
// threads and versions apart. Both lists are sorted by the recorded name.
struct CodeNeeded {
  std::vector<CodeSource> found;
  std::vector<MissingCode> missing;
};

// `file` must come from this recording, as those of its blocks do.
PTSB_EXPORT CodeSource source_of(const Recording& recording, const CodeFile& file);

// A file that a record maps as code, whether or not any of it ran.
struct MappedCode {
  CodeFile::Kind kind = CodeFile::Kind::file;  // `file`, `vdso` or `kernel`
  std::string name;                            // as the recording has it; untrusted bytes
  const CodeFile* file = nullptr;              // null if it was not found
  GapCause cause = GapCause::file_missing;     // why it was not
};

// Looks for the kernel, and then for each program, library and vdso, sorted by name. A name comes
// once for each build, and a vdso for both 64-bit and 32-bit code. Deleted files are left out.
// No trace is decoded.
PTSB_EXPORT std::vector<MappedCode> find_mapped_code(const Recording& recording);

// Whether a user-space mapping of this name, such as "//anon" or "[heap]", has no file behind it.
PTSB_EXPORT bool is_anonymous_memory(std::string_view name);

// The sysroots that were given, or the one beside the perf.data.
PTSB_EXPORT std::vector<std::string> sysroots_of(const Recording& recording);

// Whether `path` is a file that an output must not replace, under any of its names: one that
// supplies `code` or was tried at its recorded path, a perf map, or a kallsyms or modules file.
PTSB_EXPORT bool is_input(const Recording& recording, const CodeNeeded& code,
                          const std::string& path);

}  // namespace ptsb
