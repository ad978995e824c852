// A converted copy of a damaged recording would look whole, so it gets a record that describes the
// damage. That "mark" is an AUXTRACE_ERROR record, since perf refuses a pipe with a record type or
// a feature that it does not know.
#pragma once

#include <string>

#include "file/reader_state.hpp"
#include "pevent/other_records.hpp"

namespace pevent {

class PEVENT_EXPORT DamageMark {
 public:
  DamageMark(const Error& damage, bool lacks_records);
  // The result points into this object.
  [[nodiscard]] AuxtraceError body() const;

 private:
  std::string text_;
  bool lacks_records_;
};

bool is_damage_mark(const Record& record);
// Adds to the reader's damage, if the record is a mark.
void take_damage_mark(const Record& record, Reader::State& state);

}  // namespace pevent
