// Keeps the perf records behind the sideband, so that they can be printed or passed on to
// libipt-sb.
#pragma once

#include <deque>
#include <map>
#include <memory_resource>
#include <vector>

#include "pevent/record.hpp"
#include "timeline/sideband.hpp"

namespace ptsb::flow {

class RecordLog {
 public:
  // Small, since a recording can have millions.
  struct Entry {
    const std::uint8_t* bytes = nullptr;
    std::uint64_t offset = 0;
    Tick tick{};       // at which it takes effect
    Cpu cpu = no_cpu;  // of its buffer
    Tid tid = no_tid;
    Tid subject = no_tid;           // the thread that it is about
    std::uint32_t format : 31 = 0;  // index in formats_
    bool takes_effect : 1 = false;  // false if it is only printed
  };

  // Copies the record.
  void add(const pevent::Record& record, const BufferId& buffer);
  // Fills in each entry's tick, buffer and subject. Call once the sideband is sorted.
  void note_effects(const Sideband& sideband);

  // In the order in which they were added.
  [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }
  [[nodiscard]] pevent::Record record(const Entry& entry) const;
  // The union of the sample types of the records that end in a sample id.
  [[nodiscard]] std::uint64_t sample_types() const;

 private:
  std::pmr::monotonic_buffer_resource copies_;
  std::deque<Entry> entries_;
  std::vector<pevent::Record> formats_;  // the first record of each event and layout
  std::map<std::pair<const pevent::Event*, std::uint64_t>, std::uint32_t> format_numbers_;
};

}  // namespace ptsb::flow
