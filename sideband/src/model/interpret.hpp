// Turns a perf record into a Change.
#pragma once

#include "model/change.hpp"
#include "pevent/record.hpp"

namespace ptsb::model {

// `id` is the record's own sample id. Fails if the record is malformed.
pevent::Result<Change> interpret(const pevent::Record& record, const pevent::SampleId& id);

}  // namespace ptsb::model
