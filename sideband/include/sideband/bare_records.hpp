// A recording's sideband as pev_read takes it: in this machine's byte order, of one sample type.
#pragma once

#include <vector>

#include "pevent.h"
#include "pevent/record.hpp"
#include "sideband/recording.hpp"

namespace ptsb {

class PTSB_EXPORT BareRecords {
 public:
  struct Entry {
    std::size_t at = 0, size = 0;
    std::uint64_t offset = 0;  // in the recording
    Time time{};
    // The buffer that it was written to. Neither is set for what perf found at the start.
    Cpu cpu = no_cpu;
    Tid tid = no_tid;

    [[nodiscard]] bool is_beside(const TraceBuffer& buffer) const {
      return buffer.cpu != no_cpu ? cpu == buffer.cpu : tid != no_tid && tid == buffer.tid;
    }
  };

  explicit BareRecords(const Recording& recording);

  // In time order.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] Bytes bytes(const Entry& entry) const {
    return Bytes(bytes_).subspan(entry.at, entry.size);
  }
  [[nodiscard]] pevent::Record record(const Entry& entry) const;
  [[nodiscard]] const pev_config& config() const { return config_; }

 private:
  pev_config config_{};
  std::vector<std::uint8_t> bytes_;
  std::vector<Entry> entries_;
};

}  // namespace ptsb
