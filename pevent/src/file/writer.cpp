#include "pevent/writer.hpp"

#include <algorithm>

#include "file/feature_codec.hpp"
#include "file/file_header.hpp"
#include "file/record_sink.hpp"
#include "file/replacement.hpp"
#include "pevent/other_records.hpp"
#include "record/describe_attribute.hpp"
#include "record/encoder.hpp"
#include "record/frame.hpp"

namespace pevent {

struct Writer::State {
  State(RecordSink sink, const WriterOptions& options, std::string name)
      : sink(std::move(sink)),
        options(options),
        layout{.order = options.order},
        name(std::move(name)) {
    if (options.form == Form::directory) refuse("a directory cannot be written");
    if (options.compression_level < 0 || options.compression_level > 22)
      refuse("the compression level is not between 1 and 22");
  }

  void check(const Result<void>& result) {
    if (result || error) return;
    error = result.error();
    if (error->file.empty()) error->file = name;
  }
  void refuse(const char* cause) { check(Error{ErrorCode::invalid, name, {}, cause}); }

  template <class T>
  void encode(std::vector<u8>& bytes, const T& value) {
    Encoder out(bytes, layout);
    out("", value);
    if (!out.ok()) refuse(out.cause().c_str());
  }

  template <class Body>
  void put_in_pipe(const Body& body) {
    std::vector<u8> bytes;
    check(append(bytes, body, {}, layout));
    sink.put(bytes);
  }

  // The header is written again at the end, when it is known.
  void start_file() {
    std::vector<u8> bytes(file_header_size), attrs;
    u32 largest = Attribute{}.size;
    if (!events.empty()) largest = 0;
    for (const Event& event : events) largest = std::max(largest, stored_size(event.attr));
    header.attr_size = largest + Extent::stored_size;
    for (const Event& event : events) {
      // perf finds the ids' offset by the attribute's own size.
      Attribute attr = event.attr;
      if (stored_size(attr) != largest) attr.size = largest;
      encode(attrs, attr);
      encode(attrs, Extent{bytes.size(), 8 * event.ids.size()});
      for (const u64 id : event.ids) encode(bytes, id);
    }
    header.attrs = {bytes.size(), attrs.size()};
    sink.put(bytes);
    sink.put(attrs);
    header.data.offset = sink.position();
  }

  void start_pipe() {
    std::vector<u8> bytes;
    encode(bytes, FileHeader{.size = pipe_header_size});
    sink.put(bytes);
    for (const Event& event : events) put_in_pipe(HeaderAttr{event.attr, event.ids});
    put_sections_in_pipe();
  }

  void start() {
    if (std::exchange(started, true)) return;
    if (std::any_of(events.begin(), events.end(),
                    [](const Event& event) { return !event.name.empty(); })) {
      auto names = encode_event_desc(events, options.order);
      if (fits(Feature::event_desc, names))
        sections.try_emplace(Feature::event_desc, std::move(names));
    }
    if (options.form == Form::file) start_file();
    if (options.form == Form::pipe) start_pipe();
  }

  [[nodiscard]] bool fits(Feature feature, Bytes bytes) const {
    return options.form != Form::pipe || feature == Feature::tracing_data ||
           feature == Feature::build_id || bytes.size() + 16 <= max_record_size;
  }

  void put_sections_in_pipe() {
    for (const auto& [feature, bytes] : sections) {
      if (feature == Feature::tracing_data || feature == Feature::build_id) continue;
      // Not padded: perf tells the versions of some features apart by their size.
      put_in_pipe(HeaderFeature{raw(feature), bytes});
    }
    if (sections.contains(Feature::tracing_data))
      put_in_pipe(HeaderTracingData{sections[Feature::tracing_data]});
    Features decoded;
    check(decode_feature({Feature::build_id, sections[Feature::build_id]}, options.order, decoded));
    for (const BuildId& id : decoded.build_ids) put_in_pipe(id);
    sections.clear();
  }

  void announce_compression() {
    if (options.compression_level == 0 || std::exchange(compression_announced, true)) return;
    constexpr u32 zstd = 1;
    const Features::Compression compression{0, zstd, static_cast<u32>(options.compression_level), 1,
                                            RecordSink::largest_batch};
    check(encode_features({.compression = compression}, options.order, sections));
    if (options.form == Form::pipe) put_sections_in_pipe();
  }

  // A COMPRESSED feature that is being copied stays only if it is true of what we write.
  bool keeps(const Record& record) {
    const auto body = parse<HeaderFeature>(record);
    if (!body || body->feat_id != raw(Feature::compressed)) return true;
    Features decoded;
    const bool holds = options.compression_level != 0 &&
                       decode_feature({Feature::compressed, body->data}, options.order, decoded) &&
                       decoded.compression &&
                       decoded.compression->mmap_len >= RecordSink::largest_batch;
    compression_announced = compression_announced || holds;
    return holds;
  }

  void put(const Record& record) {
    start();
    if (error || (record.type == RecordType::header_feature && !keeps(record))) return;
    if (from_kernel(record.type)) announce_compression();
    has_trace = has_trace || record.type == RecordType::auxtrace_info;
    if (record.type == RecordType::auxtrace && options.form == Form::file) {
      auxtrace_index.push_back({sink.position(), record.bytes.size()});
    }
    sink.put_record(record);
  }

  void finish_file() {
    header.data.size = sink.position() - header.data.offset;
    if (!auxtrace_index.empty() || has_trace) {
      std::vector<u8>& index = sections[Feature::auxtrace];
      encode(index, u64{auxtrace_index.size()});
      for (const Extent& extent : auxtrace_index) encode(index, extent);
    }
    std::vector<u8> table, start;
    u64 offset = sink.position() + sections.size() * Extent::stored_size;
    for (const auto& [feature, bytes] : sections) {
      header.set(feature);
      encode(table, Extent{offset, bytes.size()});
      offset += bytes.size();
    }
    sink.put(table);
    for (const auto& [feature, bytes] : sections) sink.put(bytes);
    encode(start, header);
    sink.overwrite(0, start);
  }

  RecordSink sink;
  WriterOptions options;
  Layout layout;  // of what belongs to no event
  std::string name;
  std::optional<support::OutputFile> stream;  // for output that cannot seek; gets the finished file
  std::vector<Event> events;
  EncodedSections sections;
  FileHeader header;
  std::vector<Extent> auxtrace_index;
  std::vector<u8> scratch;
  bool started = false, compression_announced = false, has_trace = false;
  std::optional<Error> error;
};

Writer::Writer(std::unique_ptr<State> state) : state_(std::move(state)) {}
Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

Result<Writer> Writer::create(const std::string& path, const WriterOptions& options) {
  if (auto free = check_replaceable(path, Replaces::any_data); !free) return free.error();
  auto file = support::OutputFile::create(path);
  if (!file) return file.error();
  std::optional<support::OutputFile> stream;
  if (file->is_stream() && options.form == Form::file) {
    stream = std::move(*file);
    file = support::OutputFile::temporary();
    if (!file) return file.error();
  }
  auto state = std::make_unique<State>(RecordSink(std::move(*file), options), options, path);
  if (state->error) return *state->error;
  state->stream = std::move(stream);
  return Writer(std::move(state));
}

Writer Writer::to_memory(std::vector<u8>& out, const WriterOptions& options) {
  out.clear();
  return Writer(std::make_unique<State>(RecordSink(out, options), options, "memory"));
}

void Writer::add_event(const Event& event) {
  if (state_->started) state_->refuse("an event was added after the first record");
  state_->events.push_back(event);
}

void Writer::set_features(const Features& features) {
  EncodedSections encoded;
  state_->check(encode_features(features, state_->options.order, encoded));
  for (const auto& [feature, bytes] : encoded) {
    if (!set_section(feature, bytes)) state_->refuse("a feature is too large for a pipe");
  }
}

bool Writer::set_section(Feature feature, Bytes bytes) {
  if (raw(feature) >= feature_count) state_->refuse("a feature's number is above 255");
  if (!state_->fits(feature, bytes)) return false;
  if (feature != Feature::auxtrace && feature != Feature::compressed &&
      feature != Feature::dir_format) {
    state_->sections[feature].assign(bytes.begin(), bytes.end());
  }
  return true;
}

Layout Writer::prepare(SampleId& id, std::size_t event) {
  if (event >= state_->events.size()) {
    if (event != 0) state_->refuse("a record names an event that was not added");
    return state_->layout;
  }
  const Event& chosen = state_->events[event];
  if (id.id == 0 && !chosen.ids.empty()) id.id = chosen.ids.front();
  if (id.identifier == 0) id.identifier = id.id;
  return chosen.attr.layout(state_->options.order);
}

std::vector<u8>& Writer::scratch() {
  state_->scratch.clear();
  return state_->scratch;
}

void Writer::commit(const Result<void>& appended) {
  state_->check(appended);
  if (appended) state_->put(*frame(state_->scratch, 0, state_->layout));
}

void Writer::copy(const Record& record) {
  if (record.layout.order != state_->options.order) {
    return state_->refuse("a record of the other byte order cannot be copied");
  }
  if (record.type == RecordType::auxtrace) {
    if (auto chunk = parse<Auxtrace>(record); chunk && chunk->cut()) {
      // Padding would complete a cut packet with zeros, and so make up an address.
      chunk->payload = chunk->payload.first(chunk->payload.size() / 8 * 8);
      return write(*chunk);
    }
  }
  state_->put(record);
}

bool Writer::failed() const { return state_->error || state_->sink.failed(); }

Result<void> Writer::finish() {
  State& state = *state_;
  state.start();
  if (!state.error && state.options.form == Form::file) state.finish_file();
  if (!state.error && state.options.form == Form::pipe) state.put_sections_in_pipe();
  if (!state.error)
    state.check(state.stream ? state.sink.commit_to(*state.stream) : state.sink.commit());
  if (state.error) return *state.error;
  state.refuse("the writer has finished");
  return {};
}

}  // namespace pevent
