// The part of the code search that exists before the timeline, because building the timeline needs
// the jitdumps, and the files that are mapped over their code. CodeFinder takes it over afterwards.
#pragma once

#include "code/jit_code.hpp"
#include "code/user_files.hpp"

namespace ptsb::code {

struct EarlySearch {
  // Throws std::runtime_error if a folder that `given` names is not there.
  EarlySearch(CodeSearch given, RecordedFacts recorded)
      : options(std::move(given)),
        facts(std::move(recorded)),
        search(options, facts),
        user(search),
        jit(search, facts.folder) {}

  // For a file that is mapped over a load of a jitdump: whether it is found, is no ELF file, and
  // has neither that load's bytes there nor zeros.
  bool holds_other_code(const model::Origin& file, const model::Mapping& load);

  const CodeSearch options;
  const RecordedFacts facts;
  Search search;
  UserFiles user;
  JitCode jit;
};

}  // namespace ptsb::code
