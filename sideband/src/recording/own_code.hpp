// The code of the process that ptsb runs in, for a program that decodes its own trace.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "sideband/code_provider.hpp"
#include "sideband/recording_builder.hpp"

namespace ptsb::flow {

struct OwnMapping {
  CodeMapping mapping;
  std::optional<Time> since;  // before this, other code may have been in its place

  [[nodiscard]] bool is_only_in_memory() const {
    return !mapping.is_local_file && mapping.build_id.empty();
  }
};

// What is executable now, oldest first. `mmaps` is as for RecordingBuilder::map_own_code().
pevent::Result<std::vector<OwnMapping>> own_mappings(const perf_event_mmap_page* mmaps);

// Reads this process's memory, for the mappings that begin at `begins` and come from the builder's
// call with that number.
std::shared_ptr<CodeProvider> own_memory(std::uint64_t call, std::vector<Address> begins);

}  // namespace ptsb::flow
