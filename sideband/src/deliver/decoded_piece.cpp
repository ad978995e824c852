#include "deliver/decoded_piece.hpp"

namespace ptsb::flow {

void blame_missing_records(Gap& gap, std::string_view detail) {
  using enum GapCause;
  if (gap.cause != no_mapping && gap.cause != mismatch && gap.cause != endless_loop &&
      gap.cause != no_code_in_file) {
    return;
  }
  gap.cause = sideband_lost;
  gap.file.clear();
  gap.detail = detail;
}

}  // namespace ptsb::flow
