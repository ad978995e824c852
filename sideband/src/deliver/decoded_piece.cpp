#include "deliver/decoded_piece.hpp"

namespace ptsb::flow {

void find_next_code(CodeCursor& code, Batch& batch) {
  const CodeCursor::Range range = code.range_at(*batch.next);
  const bool is_found = range.section != nullptr;
  batch.next_file = is_found ? &range.section->file : nullptr;
  batch.next_offset = is_found ? range.section->offset + (*batch.next - range.begin) : 0;
}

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
