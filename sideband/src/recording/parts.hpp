// The private contents of a Recording, shared by its copies. Other folders use access.hpp.
#pragma once

#include <memory>

#include "recording/draft.hpp"
#include "timeline/timeline.hpp"

namespace ptsb::flow {

struct Parts {
  // Throws std::runtime_error for a path in `search` that is wrong, and pevent::Exception for
  // sideband past a limit.
  Parts(Draft draft, const CodeSearch& search);

  std::shared_ptr<const pevent::Reader> file;
  std::unique_ptr<std::pmr::monotonic_buffer_resource> copies;
  TraceConfig config;
  ReadLog read_log;
  std::vector<pevent::Error> damage;
  bool cut = false;  // records are missing at the end
  std::unique_ptr<const Timeline> timeline;
  std::unique_ptr<const code::CodeFinder> code;
  std::vector<BufferTrace> traces;
  std::vector<TraceBuffer> buffers;  // one for each trace
};

}  // namespace ptsb::flow
