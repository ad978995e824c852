// The part of the code search that exists before the timeline, because building the timeline needs
// the jitdumps. CodeFinder takes it over afterwards.
#pragma once

#include "code/jit_code.hpp"

namespace ptsb::code {

struct EarlySearch {
  // Throws std::runtime_error if a folder that `given` names is not there.
  EarlySearch(CodeSearch given, RecordedFacts recorded)
      : options(std::move(given)),
        facts(std::move(recorded)),
        search(options, facts),
        jit(search, facts.folder) {}

  const CodeSearch options;
  const RecordedFacts facts;
  Search search;
  JitCode jit;
};

}  // namespace ptsb::code
