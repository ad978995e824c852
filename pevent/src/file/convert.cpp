#include "file/convert.hpp"

#include <algorithm>
#include <filesystem>

#include "file/damage_mark.hpp"
#include "file/pipe_end.hpp"
#include "file/replacement.hpp"
#include "pevent/other_records.hpp"
#include "pevent/writer.hpp"
#include "record/frame.hpp"
#include "support/location.hpp"
#include "support/mapped_file.hpp"

namespace pevent {
namespace {

// Whether this record of a pipe holds what a file keeps in its header.
bool stands_for_header(const Record& record) {
  return record.type == RecordType::header_attr || record.type == RecordType::header_feature ||
         record.type == RecordType::header_build_id ||
         (record.type == RecordType::header_tracing_data && record.bytes.size() <= 16);
}

// An old perf left a section empty when it had nothing to say. A current perf stops reading
// features at such a section, so it is not copied.
bool is_empty_placeholder(const Section& section) {
  return section.bytes.empty() && section.feature < Feature::branch_stack;
}

struct DamagedEnd {
  Error error;
  bool lacks_records = false;
};

class Conversion {
 public:
  Conversion(const Reader& input, Writer& output, Form form, const std::optional<TscClock>& clock)
      : input_(input), output_(output), form_(form), clock_(clock) {}

  // Gives what was left out.
  Result<std::vector<Error>> run() {
    const bool from_pipe = input_.form() == Form::pipe;
    if (!from_pipe || form_ != Form::pipe) copy_header();
    for (const Record& record : input_.records(Order::file, Views::fleeting).value()) {
      if (from_pipe && form_ != Form::pipe && stands_for_header(record)) continue;
      if (is_damage_mark(record)) continue;
      if (!clock_) {
        output_.copy(record);
      } else if (auto copied = copy_with_new_clock(record); !copied) {
        return copied.error();
      }
      if (output_.failed()) break;
    }
    for (const Error& damage : input_.damage()) {
      output_.write(DamageMark(damage, input_.lacks_records()).body());
    }
    return left_out_;
  }

 private:
  void copy_header() {
    for (const Event& event : input_.events()) output_.add_event(event);
    for (const Section& section : input_.sections()) {
      if (is_empty_placeholder(section) || output_.set_section(section.feature, section.bytes))
        continue;
      left_out_.push_back({ErrorCode::limit, input_.name(), section.offset,
                           "the " + std::string(name(section.feature)) +
                               " section is too large for a pipe, and was left out"});
    }
    // A pipe has its build ids in records, so they are encoded anew. Copying a damaged section into
    // a pipe would make its later records unreadable.
    if (input_.form() == Form::pipe || form_ == Form::pipe) {
      output_.set_section(Feature::build_id, {});
      output_.set_features({.build_ids = input_.features().build_ids});
    }
    output_.set_features({.sample_time = new_sample_time()});
    if (!input_.kcore_dir().empty()) {
      left_out_.push_back({ErrorCode::unsupported,
                           input_.kcore_dir(),
                           {},
                           "is not part of the output; keep it, and give it to --kcore"});
    }
  }

  [[nodiscard]] std::optional<Features::TimeSpan> new_sample_time() const {
    const auto& span = input_.features().sample_time;
    if (!clock_ || !span) return {};
    const auto first = clock_->convert(span->first), last = clock_->convert(span->last);
    return first && last ? Features::TimeSpan{*first, *last} : Features::TimeSpan{};
  }

  // The TSC values in the trace do not change, so the records that convert between TSC and time are
  // rewritten.
  Result<void> copy_with_new_clock(const Record& record) {
    const TimeConv conversion = clock_->new_conversion();
    if (record.type == RecordType::time_conv) {
      output_.write(conversion);
      return {};
    }
    if (IntelPtInfo info; record.type == IntelPtInfo::type && parse(record, info)) {
      info.time_shift = conversion.time_shift;
      info.time_mult = conversion.time_mult;
      info.time_zero = conversion.time_zero;
      output_.write(info);
      return {};
    }
    if (HeaderFeature feature; record.type == HeaderFeature::type && parse(record, feature) &&
                               feature.feat_id == raw(Feature::sample_time) && new_sample_time()) {
      output_.set_features({.sample_time = new_sample_time()});
      return {};
    }
    bytes_.resize(record.bytes.size());
    if (auto rewritten = clock_->rewrite(record, bytes_); !rewritten) return rewritten;
    Record copy = record;
    copy.bytes = bytes_;
    output_.copy(copy);
    return {};
  }

  const Reader& input_;
  Writer& output_;
  Form form_;
  std::optional<TscClock> clock_;
  std::vector<u8> bytes_;
  std::vector<Error> left_out_;
};

// An early end is detected only in pipe form, so a copy in another form needs a damage mark.
std::optional<DamagedEnd> damaged_end_of(const Reader& input) {
  if (input.form() != Form::pipe || input.lacks_records() || !input.intel_pt()) return {};
  PipeEnd end;
  for (const Record& record : input.records(Order::file, Views::fleeting_without_trace).value()) {
    end.see(record);
  }
  if (auto cut = end.cut()) return DamagedEnd{*std::move(cut), true};
  if (auto early = end.early_end()) return DamagedEnd{*std::move(early), false};
  return {};
}

int present_compression_level(const Reader& input) {
  if (!input.compressed()) return 0;
  const auto& stated = input.features().compression;
  return static_cast<int>(std::clamp(stated ? stated->level : 1, 1U, 22U));
}

bool holds_input(const std::string& path, const Reader& input) {
  if (path == "-") return false;
  if (input.form() == Form::directory) return support::is_same_file(path, input.name() + "/data");
  if (std::error_code ignored; std::filesystem::is_regular_file(input.name(), ignored)) {
    return support::is_same_file(path, input.name());
  }
  // What came through a pipe is known only by its bytes.
  const auto file = support::MappedFile::open(path, support::MappedFile::Store::temporary_file);
  return file && file->bytes().size() == input.bytes().size() &&
         std::ranges::equal(file->load_all(), input.bytes());
}

}  // namespace

Result<std::vector<Error>> convert(const Reader& input, const std::string& path,
                                   const ConvertOptions& options) {
  if (auto free = check_replaceable(path, Replaces::recording); !free) return free.error();
  const bool replaces_input = holds_input(path, input);
  const std::optional<DamagedEnd> end = damaged_end_of(input);
  if (replaces_input && (end || !input.damage().empty()))
    return not_replaced(path, "the damaged input");
  if (replaces_input && input.form() == Form::directory)
    return not_replaced(path, "part of the input");
  std::optional<TscClock> clock;
  if (options.tsc_offset) {
    const auto conversion = input.time_conv();
    if (!conversion) return conversion.error();
    clock = TscClock{*conversion, *options.tsc_offset};
  }
  const Form form =
      options.form.value_or(input.form() == Form::directory ? Form::file : input.form());
  auto output =
      Writer::create(path, {form, input.byte_order(),
                            options.compression_level.value_or(present_compression_level(input))});
  if (!output) return output.error();
  auto left_out = Conversion(input, *output, form, clock).run();
  if (!left_out) return left_out;
  if (replaces_input && !left_out->empty()) {
    return not_replaced(path, "an input that holds more than the output would");
  }
  if (end) {
    if (form != Form::pipe) output->write(DamageMark(end->error, end->lacks_records).body());
    left_out->push_back(end->error);
  }
  if (auto finished = output->finish(); !finished) return finished.error();
  return left_out;
}

}  // namespace pevent
