// Picks the right build of a file from its candidate paths, by build id or else by inode. User,
// kernel and JIT code share this search, which also owns the results and warnings.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "code/build_id.hpp"
#include "code/code_finder.hpp"
#include "code/debuginfod.hpp"
#include "code/files.hpp"
#include "code/live_processes.hpp"
#include "code/rebuilds.hpp"
#include "code/search_paths.hpp"

namespace ptsb::code {

inline constexpr const char* kernel_name = "[kernel.kallsyms]";

struct Candidate {
  enum class Trust : std::uint8_t {
    by_name,         // good unless its build id differs
    by_inode,        // the same, and it is known to be the mapped file or a copy of it
    by_id,           // good only if its build id is the recorded one
    probably_debug,  // as by_id, but not reported if it holds no code
  };

  Location location;
  Trust trust = Trust::by_name;
};

struct FileQuery {
  std::string name;              // as the recording has it
  std::vector<std::string> ids;  // the recorded build ids; several if ambiguous
  CodeFile::Kind kind = CodeFile::Kind::file;
  std::string sysroot_path;                // where a sysroot keeps it
  std::vector<Candidate> candidates;       // paths to try besides those made from the build id
  const model::Origin* mapping = nullptr;  // if it is a file that a process mapped
  bool is_from_build = true;  // false leaves out what packages and debuginfod have under its id

  void add(const std::vector<Location>& locations, Candidate::Trust trust = {}) {
    for (const Location& location : locations) candidates.push_back({location, trust});
  }
};

// A file, or why there is none.
struct SearchResult {
  FoundFile use;
  Missing missing;

  explicit operator bool() const { return use.source != nullptr; }
};

// A SearchResult that the Search owns. Exactly one of the two is set.
struct KeptResult {
  const FoundFile* use = nullptr;
  const Missing* missing = nullptr;
};

// Not thread-safe.
class Search {
 public:
  // `facts` must outlive it.
  Search(const CodeSearch& options, const RecordedFacts& facts);

  [[nodiscard]] const SearchPaths& paths() const { return paths_; }
  Files& files() { return files_; }
  // Whether the user asked to ignore build ids.
  [[nodiscard]] bool is_forced() const { return forced_; }
  // The mapping's own id, or else what the recording lists for `name`.
  [[nodiscard]] std::vector<std::string> ids_of(std::string_view name,
                                                const std::string& own = {}) const;

  // An ELF file that the user named. Throws unless it is one.
  const File& given_elf(const std::string& path, const std::string& what);
  // Null if there is no file. Warns if something is there but cannot be read.
  const File* open_if_there(const Location& location);
  // The first of these that is there.
  const File* open_if_there(const std::vector<Location>& locations);
  SearchResult choose(const FileQuery& wanted);
  // From debuginfod. Null if it has none, or if the user has named no server.
  Opened download(Debuginfod::Part part, std::string_view id, std::string_view name);
  // Says why the code may not be what ran, unless the user has turned such checks off.
  Proof assume(const std::string& why);

  // Stores a result for the life of the search. Equal results share one copy.
  KeptResult keep(SearchResult choice);
  const FoundFile& keep(FoundFile use);
  const Missing& keep(Missing missing);
  // Lets found_file() find a FoundFile that is stored elsewhere. It must live as long as the
  // search.
  void index(const FoundFile& use) { by_code_.emplace(&use.code, &use); }
  [[nodiscard]] const FoundFile& found_file(const CodeFile& file) const {
    return *by_code_.at(&file);
  }

  void warn(std::string warning) { warnings_.insert(std::move(warning)); }
  [[nodiscard]] const std::set<std::string>& warnings() const { return warnings_; }

 private:
  class Choice;
  [[nodiscard]] std::vector<Candidate> local_candidates(const FileQuery& wanted) const;
  std::vector<Candidate> live_candidates(const FileQuery& wanted);

  const RecordedFacts& facts_;
  SearchPaths paths_;
  RebuildCheck rebuilds_;
  LiveProcesses live_;
  Debuginfod debuginfod_;
  Files files_;
  RecordedIds ids_;
  bool forced_;
  std::map<std::tuple<std::string, std::string, std::string, Proof, std::string>, FoundFile> found_;
  std::map<const CodeFile*, const FoundFile*> by_code_;
  std::map<std::tuple<std::string, std::string, GapCause>, Missing> missing_;
  std::set<std::string> warnings_;
};

FoundFile make_found_file(const File& file, CodeFile::Kind kind, std::string name, Proof proof,
                          std::string sysroot_path);

}  // namespace ptsb::code
