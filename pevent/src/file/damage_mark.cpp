#include "file/damage_mark.hpp"

#include <cstdint>
#include <optional>
#include <string_view>

#include "record/limits.hpp"
#include "support/location.hpp"

namespace pevent {
namespace {

constexpr std::uint32_t mark_error_type = 0x62737470;  // "ptsb"
constexpr std::uint32_t mark_lacks_records = 1;
constexpr std::size_t longest_mark_text = 1024;
constexpr std::string_view mark_preface = "is a copy of a damaged recording: ";

std::optional<AuxtraceError> mark_in(const Record& record) {
  if (record.type != AuxtraceError::type) return {};
  const auto body = parse<AuxtraceError>(record);
  if (!body || body->error_type != mark_error_type) return {};
  return *body;
}

std::string mark_text(Error damage) {
  if (damage.cause.starts_with(mark_preface)) return damage.cause;
  damage.file = std::string(support::base_name(damage.file));
  return std::string(mark_preface) + damage.message();
}

}  // namespace

DamageMark::DamageMark(const Error& damage, bool lacks_records)
    : text_(mark_text(damage).substr(0, longest_mark_text)), lacks_records_(lacks_records) {}

AuxtraceError DamageMark::body() const {
  return {.error_type = mark_error_type,
          .code = lacks_records_ ? mark_lacks_records : 0,
          .cpu = no_cpu,
          .pid = no_pid,
          .tid = no_tid,
          .fmt = 1,
          .msg = text_};
}

bool is_damage_mark(const Record& record) { return mark_in(record).has_value(); }

void take_damage_mark(const Record& record, Reader::State& state) {
  const auto mark = mark_in(record);
  if (!mark) return;
  const bool lacks_records = (mark->code & mark_lacks_records) != 0;
  state.lacks_records = state.lacks_records || lacks_records;
  if (state.damage.size() >= limit::reported_errors) return;
  state.damage.push_back({lacks_records ? ErrorCode::truncated : ErrorCode::malformed,
                          std::string(record.file),
                          {},
                          std::string(mark->msg.substr(0, longest_mark_text))});
}

}  // namespace pevent
