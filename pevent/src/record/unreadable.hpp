// The records of one pass that could not be parsed.
#pragma once

#include <string>
#include <vector>

#include "pevent/error.hpp"

namespace pevent {

class UnreadableRecords {
 public:
  void add(const Error& error) {
    if (count_++ == 0) first_ = error;
  }

  // Adds one error, which describes the first such record.
  void append_to(std::vector<Error>& errors) const {
    if (count_ == 0) return;
    Error& error = errors.emplace_back(first_);
    if (count_ > 1)
      error.cause += "; " + std::to_string(count_ - 1) + " more cannot be read either";
  }

 private:
  Error first_;
  std::uint64_t count_ = 0;
};

}  // namespace pevent
