// The first pass over the records. It finds where each file's readable records end, so later passes
// need not check sizes.
#include "file/page_trimmer.hpp"
#include "file/part_window.hpp"
#include "file/reader_state.hpp"
#include "file/unwrapper.hpp"
#include "record/frame.hpp"
#include "record/limits.hpp"

namespace pevent {
namespace {

bool may_describe_recording(RecordType type) {
  return !from_kernel(type) && type != RecordType::finished_round && type != RecordType::auxtrace;
}

class Survey {
 public:
  explicit Survey(Reader::State& state) : state_(state) {}

  Result<void> run() {
    for (u64 index = 0; index < state_.parts.size(); ++index) {
      if (auto walked = walk(index); !walked) return walked;
    }
    if (!spool_) return {};
    auto mapped = spool_->map();
    if (!mapped) return mapped.error();
    state_.unwrapped = std::move(*mapped);
    return {};
  }

 private:
  // A cut that was already reported from the header is not reported again.
  void report(const Part& part, Error error) {
    const bool known =
        error.code == ErrorCode::truncated && part.end == part.bytes.size() &&
        std::any_of(state_.damage.begin(), state_.damage.end(), [&](const Error& other) {
          return other.file == part.name &&
                 (other.offset == part.end || other.code == ErrorCode::unfinished);
        });
    if (known) return;
    if (error.code != ErrorCode::truncated) error.cause += "; the records after it are lost";
    state_.lose_records(std::move(error));
  }

  // Notes any stray text at the offset, and gives its size.
  u64 pass_text(const Part& part, PartWindow& window, u64 offset, RecordType previous) {
    const u64 size = window.text_at(offset, state_.order);
    if (size == 0) return 0;
    state_.ignore_text(offset);
    // If text landed inside the trace, these bytes are really the end of that trace.
    if (previous == RecordType::auxtrace && offset + size < part.end && state_.damage.empty()) {
      state_.damage.push_back({ErrorCode::malformed, part.name, offset,
                               "text follows a chunk of trace, and more may be inside it; record "
                               "again without 2>&1"});
    }
    return size;
  }

  Result<void> walk(u64 index) {
    Part& part = state_.parts[index];
    const Bytes bytes = part.bytes.first(part.end);
    PageTrimmer trimmer(part.mapping);
    PartWindow window(part);
    std::optional<Unwrapper> unwrapper;
    Record record{.layout = {.order = state_.order}, .file = part.name};
    std::optional<Error> problem;
    u64 offset = part.begin;
    while (offset < bytes.size() && !problem) {
      if (state_.form == Form::pipe) offset += pass_text(part, window, offset, record.type);
      if (offset == bytes.size()) break;
      const Framing framing = window.frame(offset, state_.order, record);
      if (framing != Framing::whole) {
        problem = framing_error(framing, record);
        // Trace is worth having up to the cut.
        if (framing == Framing::cut_payload && record.type == RecordType::auxtrace)
          offset = bytes.size();
        break;
      }
      if (may_describe_recording(record.type)) state_.last_description = {index, offset};
      if (is_wrapper(record.type)) {
        if (auto ready = prepare(unwrapper); !ready) return ready;
        window.fill(record, false);
        state_.compressed = state_.compressed || is_compressed(record.type);
        if (const auto taken = unwrapper->take(record); !taken) problem = taken.error();
        if (problem && problem->code == ErrorCode::limit) return *problem;
      }
      trimmer.passed(offset, record.size());
      offset += record.size();
    }
    if (!problem && unwrapper && unwrapper->inside_record()) {
      problem = Error{ErrorCode::truncated, part.name, offset,
                      "cut short in the middle of a compressed or split record"};
    }
    if (unwrapper && unwrapper->remark()) state_.remarks.push_back(*unwrapper->remark());
    if (problem) report(part, *problem);
    trimmer.trim();
    part.end = offset;
    return {};
  }

  Result<void> prepare(std::optional<Unwrapper>& unwrapper) {
    if (!spool_) {
      auto file = support::OutputFile::temporary();
      if (!file) return file.error();
      spool_ = std::move(*file);
    }
    if (!unwrapper) unwrapper.emplace(*spool_, state_.order, allowance_);
    return {};
  }

  Reader::State& state_;
  std::optional<support::OutputFile> spool_;
  u64 allowance_ = limit::decompressed_allowance;
};

}  // namespace

Result<void> survey_records(Reader::State& state) { return Survey(state).run(); }

}  // namespace pevent
