// Turns a perf record into a Change.
#pragma once

#include "model/change.hpp"
#include "pevent/record.hpp"

namespace ptsb::model {

// `id` is the record's own sample id. Fails if the record is malformed. The change is made in
// place, since copying it would take longer than reading the record.
pevent::Result<void> interpret(const pevent::Record& record, const pevent::SampleId& id,
                               Change& change);

}  // namespace ptsb::model
