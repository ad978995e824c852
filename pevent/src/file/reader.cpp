#include "pevent/reader.hpp"

#include <algorithm>
#include <filesystem>

#include "file/file_header.hpp"
#include "file/file_order.hpp"
#include "file/reader_state.hpp"

namespace pevent {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::unique_ptr<Reader::State> state_of(Part part) {
  auto state = std::make_unique<Reader::State>();
  state->name = part.name;
  state->parts.push_back(std::move(part));
  return state;
}

Result<void> read_records(Reader::State& state) {
  if (auto surveyed = survey_records(state); !surveyed) return surveyed;
  return gather_description(state);
}

// A folder's `data` file may also be named directly.
Result<void> add_folder(const std::string& path, Reader::State& state) {
  const bool spread =
      std::any_of(state.sections.begin(), state.sections.end(),
                  [](const Section& section) { return section.feature == Feature::dir_format; });
  fs::path folder = path;
  if (path == "-" || !is_folder(folder)) {
    if (folder.filename() != "data") {
      if (spread)
        state.lose_records(
            {ErrorCode::unsupported,
             state.name,
             {},
             "its records are in the data.N files beside it; name their folder instead"});
      return {};
    }
    folder = folder.has_parent_path() ? folder.parent_path() : ".";
    if (!spread && !is_folder(folder / "kcore_dir")) return {};
  }
  state.name = folder;
  if (state.form == Form::file) state.form = Form::directory;
  if (is_folder(folder / "kcore_dir")) state.kcore_dir = folder / "kcore_dir";
  return open_data_files(folder, spread, state);
}

}  // namespace

RecordStream::RecordStream(std::unique_ptr<Source> source) : source_(std::move(source)) {}
RecordStream::RecordStream(RecordStream&&) noexcept = default;
RecordStream& RecordStream::operator=(RecordStream&&) noexcept = default;
RecordStream::~RecordStream() = default;
const Record* RecordStream::next() { return source_->next(); }
Bytes RecordStream::stored(Bytes part) const { return source_->stored(part); }

Reader::Reader(std::unique_ptr<State> state) : state_(std::move(state)) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

Result<Reader> Reader::open(const std::string& path) try {
  const bool folder = path != "-" && is_folder(path);
  const std::string file = folder ? (fs::path(path) / "data").string() : path;
  if (std::error_code ignored; folder && !fs::is_regular_file(file, ignored)) {
    // Only a regular file counts here: a FIFO in a stranger's folder would block for ever.
    const fs::path inside = fs::path(path) / "perf.data";
    if (fs::is_regular_file(inside, ignored) || is_folder(inside)) return open(inside);
    return Error{ErrorCode::not_a_recording,
                 path,
                 {},
                 "is a folder, and holds no recording named data or perf.data"};
  }
  auto part = open_part(file, Content::recording);
  if (!part) return part.error();
  auto state = state_of(std::move(*part));
  auto done = read_container(*state);
  if (done) done = add_folder(path, *state);
  if (done) done = read_records(*state);
  if (!done) return done.error();
  return Reader(std::move(state));
} catch (const Exception& changed) {
  return changed.error();
}

Result<Reader> Reader::from_bytes(Bytes bytes, const std::string& name) {
  auto state = state_of({.name = name, .bytes = bytes, .end = bytes.size()});
  auto done = read_container(*state);
  if (done) done = read_records(*state);
  if (!done) return done.error();
  return Reader(std::move(state));
}

Result<Reader> Reader::open_bare(const std::string& path, const Layout& layout) try {
  auto part = open_part(path, Content::bare_records);
  if (!part) return part.error();
  if (order_of_magic(
          part->mapping.load(part->bytes.first(std::min(part->bytes.size(), sizeof file_magic))))) {
    return Error{ErrorCode::invalid, part->name, 0,
                 "is a whole recording, which needs no sample type"};
  }
  auto state = state_of(std::move(*part));
  state->form = Form::bare;
  state->order = layout.order;
  state->table = EventTable(layout);
  if (auto done = read_records(*state); !done) return done.error();
  return Reader(std::move(state));
} catch (const Exception& changed) {
  return changed.error();
}

RecordStream Reader::records() const {
  return RecordStream(std::make_unique<FileOrder>(*state_, Views::lasting));
}

Result<RecordStream> Reader::records(Order order) const { return records(order, Views::lasting); }

Result<RecordStream> Reader::records(Order order, Views views) const try {
  if (order == Order::file) return RecordStream(std::make_unique<FileOrder>(*state_, views));
  auto source = time_order(*state_, views);
  if (!source) return source.error();
  return RecordStream(std::move(*source));
} catch (const Exception& changed) {
  return changed.error();
}

void Reader::copy(Bytes stored, std::uint8_t* out) const {
  for (const Part& part : state_->parts) {
    if (part.mapping.holds(stored)) return part.mapping.copy(stored, out);
  }
  std::ranges::copy(stored, out);
}

const std::vector<Error>& Reader::damage() const { return state_->damage; }
bool Reader::lacks_records() const { return state_->lacks_records; }
const std::vector<Error>& Reader::remarks() const { return state_->remarks; }
const std::string& Reader::name() const { return state_->name; }
Bytes Reader::bytes() const {
  const Part& part = state_->parts.front();
  return part.mapping.load(part.bytes);
}
Form Reader::form() const { return state_->form; }
ByteOrder Reader::byte_order() const { return state_->order; }
bool Reader::compressed() const { return state_->compressed; }
const std::string& Reader::kcore_dir() const { return state_->kcore_dir; }
const std::vector<Event>& Reader::events() const { return state_->table.events(); }
const Event* Reader::event_of(std::uint64_t id) const { return state_->table.find(id); }
const Features& Reader::features() const { return state_->features; }
const std::vector<Section>& Reader::sections() const { return state_->sections; }

std::optional<TraceKind> Reader::trace_kind() const { return state_->trace_kind; }

Result<IntelPtInfo> Reader::intel_pt() const {
  const auto kind = trace_kind();
  if (kind == TraceKind::intel_pt) return parse<IntelPtInfo>(*state_->auxtrace_info);
  if (kind) {
    return Error{
        ErrorCode::unsupported, name(), state_->auxtrace_info->offset,
        "holds " + std::string(pevent::name(*kind)) + " trace; decode handles Intel PT only"};
  }
  // The record may have been in the part that is lost.
  if (!damage().empty()) {
    Error error = damage().front();
    error.cause += "; there is no Intel PT trace in what is left";
    return error;
  }
  return Error{ErrorCode::unsupported,
               name(),
               {},
               "holds no Intel PT trace; record one with: perf record -e intel_pt//u COMMAND"};
}

Result<TimeConv> Reader::time_conv() const {
  const auto refusal = [&](const char* reason) {
    return Error{ErrorCode::no_clock,
                 name(),
                 {},
                 std::string("has no conversion between time and TSC: ") + reason};
  };
  if (std::any_of(events().begin(), events().end(),
                  [](const Event& event) { return event.attr.has(attr_flag::use_clockid); })) {
    return refusal("it was recorded with another clock (-k)");
  }
  if (state_->time_conv) return *state_->time_conv;
  if (const auto info = intel_pt(); info && info->time_conv().usable()) return info->time_conv();
  return refusal(
      "it holds no usable TIME_CONV record, as happens where the TSC is unstable or virtual");
}

}  // namespace pevent
