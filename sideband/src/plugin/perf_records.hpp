// The bare perf records of one channel, read one at a time. More bytes can be appended until it is
// closed.
#pragma once

#include <vector>

#include "pevent.h"
#include "pevent/record.hpp"

namespace ptsb::plugin {

class PerfRecords {
 public:
  explicit PerfRecords(const pt_sb_pevent_config& config);

  void append(pevent::Bytes bytes);
  void close() { closed_ = true; }
  [[nodiscard]] bool closed() const { return closed_; }

  // Reads the next record. -pte_eos if no whole one is left; cut_short() tells whether that is an
  // error.
  int next();
  // Whether bytes are left that can never become a whole record.
  [[nodiscard]] bool cut_short() const;

  // `sample.tsc` is when the record is due.
  [[nodiscard]] const pev_event& event() const { return event_; }
  [[nodiscard]] pevent::Record record() const;
  // Of the current record, or of the one that could not be read.
  [[nodiscard]] std::uint64_t offset() const { return dropped_ + at_; }

 private:
  int read();

  pev_config config_{};
  std::vector<std::uint64_t> sample_config_;  // the storage of config_.sample_config
  std::uint64_t tsc_offset_;
  std::vector<std::uint8_t> bytes_, aligned_;
  std::uint64_t dropped_ = 0;  // from the front of bytes_
  std::size_t at_ = 0, size_ = 0;
  pev_event event_{};
  bool closed_ = false;
};

}  // namespace ptsb::plugin
