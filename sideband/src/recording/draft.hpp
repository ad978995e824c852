// Holds what a RecordingBuilder has been given so far. build() turns it into a Recording.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <memory_resource>
#include <optional>

#include "code/code_finder.hpp"
#include "pevent/reader.hpp"
#include "recording/buffer_trace.hpp"
#include "recording/record_log.hpp"
#include "timeline/sideband.hpp"

namespace ptsb::flow {

using ReadLog = std::function<std::shared_ptr<const RecordLog>()>;

struct Draft {
  struct Buffer {
    BufferId id;
    std::vector<Chunk> chunks;

    [[nodiscard]] std::uint64_t end() const {
      return chunks.empty() ? 0 : chunks.back().aux_offset + chunks.back().bytes.size();
    }
  };

  TraceConfig config;
  std::vector<Buffer> buffers;
  Sideband sideband;
  std::shared_ptr<RecordLog> log = std::make_shared<RecordLog>();  // null if there is `read_log`
  ReadLog read_log;
  std::vector<pevent::Error> damage;
  code::RecordedFacts facts;
  std::shared_ptr<const pevent::Reader> file;  // null unless the chunks are in a perf.data
  // The copies that chunks and changes point into.
  std::unique_ptr<std::pmr::monotonic_buffer_resource> copies =
      std::make_unique<std::pmr::monotonic_buffer_resource>();

  [[nodiscard]] Bytes copy(Bytes bytes) const {
    if (bytes.empty()) return {};
    auto* room = static_cast<std::uint8_t*>(copies->allocate(bytes.size(), 1));
    std::copy(bytes.begin(), bytes.end(), room);
    return {room, bytes.size()};
  }
};

}  // namespace ptsb::flow
