// Picks the right build of a file from its candidate paths, by build id where there is one. User,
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
#include "code/files.hpp"
#include "code/search_paths.hpp"

namespace ptsb::code {

inline constexpr const char* kernel_name = "[kernel.kallsyms]";

struct Candidate {
  enum class Trust : std::uint8_t {
    by_name,         // good unless its build id differs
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
  std::string sysroot_path;           // where a sysroot keeps it
  std::vector<Candidate> candidates;  // paths to try besides those made from the build id
  // Used if there are no ids. Returns why a file cannot be the recorded one, or "".
  std::function<std::string(const File&)> objection{};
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
  SearchResult choose(const FileQuery& wanted);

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
  [[nodiscard]] std::vector<Candidate> all_candidates(const FileQuery& wanted) const;

  SearchPaths paths_;
  Files files_;
  RecordedIds ids_;
  bool forced_;
  std::map<std::tuple<std::string, std::string, std::string>, FoundFile> uses_;
  std::map<const CodeFile*, const FoundFile*> by_code_;
  std::map<std::tuple<std::string, std::string, GapCause>, Missing> missing_;
  std::set<std::string> warnings_;
};

FoundFile make_found_file(const File& file, CodeFile::Kind kind, std::string name, Proof proof,
                          std::string sysroot_path);

}  // namespace ptsb::code
