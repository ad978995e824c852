// Records as text and as JSON, one line each.
#pragma once

#include <memory>
#include <string>

#include "pevent/record.hpp"

namespace pevent {

namespace tracefs {
struct TracingData;
}

class PEVENT_EXPORT Printer {
 public:
  // `json` has addresses and masks as hex strings, since not all of its readers keep 64 bits.
  enum class Style { text, json, json_with_numbers };

  // Appends to `out`, which the caller may empty between records. With `tracing`, the raw data of
  // tracepoints is decoded. Both must outlive the printer.
  Printer(std::string& out, Style style, const tracefs::TracingData* tracing = nullptr);
  ~Printer();

  // A record that cannot be parsed still gets its line, which then has the error and the bytes.
  Result<void> print(const Record& record);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pevent
