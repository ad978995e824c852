// Finds and reads jitdump files. A JIT compiler logs its code to one, and maps it so that its name
// appears in the recording.
#pragma once

#include <map>
#include <set>
#include <string>

#include "code/jitdump.hpp"
#include "code/search.hpp"

namespace ptsb::code {

class JitCode {
 public:
  JitCode(Search& search, const std::string& recording_folder);

  // The loads of the jitdump that this mapping names, in file order.
  std::vector<JitLoad> loads(const model::Origin& dump_mapping);
  // `origin` is the mapping of a jitdump, or one of its loads.
  KeptResult file(const model::Origin& origin);
  // Why the process's jitdump is missing or incomplete. Null if it is whole, or if there is none.
  [[nodiscard]] const Missing* why_incomplete(Pid pid) const;
  std::optional<Function> function_at(const File& dump, std::uint64_t offset);

 private:
  struct Dump {
    SearchResult choice;
    const Jitdump* content = nullptr;
  };
  const Dump& dump(const model::Origin& origin);
  Dump find_dump(const model::Origin& origin);

  Search& search_;
  std::optional<Location> folder_;
  std::map<std::pair<std::string, model::Inode>, Dump> dumps_;
  std::map<const File*, Jitdump> contents_;  // many names can lead to one file
  std::set<const Jitdump*> already_loaded_;
  std::size_t repeated_loads_ = 0;
  std::map<Pid, const Missing*> why_incomplete_;
};

}  // namespace ptsb::code
