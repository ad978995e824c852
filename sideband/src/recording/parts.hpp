// What a Recording holds.
#pragma once

#include <memory>
#include <memory_resource>

#include "code/code_finder.hpp"
#include "pevent/reader.hpp"
#include "recording/buffer_trace.hpp"
#include "sideband/recording.hpp"
#include "timeline/timeline.hpp"

namespace ptsb {

namespace flow {

// A recording of any source, before it is understood.
struct Contents {
  struct Buffer {
    BufferId id;
    std::vector<Chunk> chunks;
  };

  TraceConfig config;
  Sideband sideband;  // in file order
  std::vector<Buffer> buffers;
  std::vector<pevent::Error> damage;
  // Copies of the records that the sideband points into.
  std::unique_ptr<std::pmr::monotonic_buffer_resource> record_bytes =
      std::make_unique<std::pmr::monotonic_buffer_resource>();
};

// Each leaves what it could not read in Contents::damage. With `printed`, they also keep the
// text of each sideband record.
pevent::Result<Contents> read_contents(const pevent::Reader& reader, bool printed);
Contents read_contents(const RawRecording& raw, bool printed);

}  // namespace flow

struct Recording::Parts {
  Parts(std::optional<pevent::Reader> source, RawRecording raw_source, flow::Contents contents,
        const CodeSearch& search, const code::RecordedFacts& facts);

  std::optional<pevent::Reader> reader;  // missing for a RawRecording
  RawRecording raw;
  std::unique_ptr<std::pmr::monotonic_buffer_resource> record_bytes;
  flow::TraceConfig config;
  std::vector<pevent::Error> damage;
  bool cut = false;     // records are missing at the end
  std::string sysroot;  // as it was given or found; may be empty
  code::CodeFinder code;
  std::unique_ptr<const flow::Timeline> timeline;
  std::vector<flow::BufferTrace> traces;
  std::vector<TraceBuffer> buffers;  // one for each trace
};

}  // namespace ptsb
