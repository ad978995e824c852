// The tracepoint formats of a recording, for a caller that goes on without those it cannot have.
#pragma once

#include "pevent/reader.hpp"
#include "pevent/tracefs.hpp"

namespace pevent::tracefs {

// Every failure is in `damage`, with the recording's name and an offset in it.
TracingData recorded_formats(const Reader& reader);

}  // namespace pevent::tracefs
