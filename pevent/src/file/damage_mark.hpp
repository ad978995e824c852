// Keeps the damage of a recording known in a copy, whose own framing is whole.
// A mark is an AUXTRACE_ERROR record, since perf refuses a pipe with a record or a feature that it
// does not know.
#pragma once

#include <string>

#include "file/reader_state.hpp"
#include "pevent/other_records.hpp"

namespace pevent {

class PEVENT_EXPORT DamageMark {
 public:
  DamageMark(const Error& damage, bool lacks_records);
  // It points into this mark.
  [[nodiscard]] AuxtraceError body() const;

 private:
  std::string text_;
  bool lacks_records_;
};

bool is_damage_mark(const Record& record);
// Adds to the reader's damage, if the record is a mark.
void take_damage_mark(const Record& record, Reader::State& state);

}  // namespace pevent
