#pragma once

#include "pevent/record.hpp"

namespace pevent {

// As parse(), and gives the offset in the record at which the description ended.
template <class Body>
Result<std::size_t> parse_and_measure(const Record& record, Body& body);

}  // namespace pevent
