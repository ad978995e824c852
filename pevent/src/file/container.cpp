// Reads what surrounds the records: the header, the attributes and the feature table.
#include "file/file_header.hpp"
#include "file/limits.hpp"
#include "file/reader_state.hpp"
#include "record/decoder.hpp"
#include "record/describe_attribute.hpp"

namespace pevent {
namespace {

std::string what_it_is_instead(std::string_view file) {
  using namespace std::string_view_literals;
  struct Signature {
    std::size_t offset;
    std::string_view magic;
    const char* cause;
  };
  static constexpr Signature signatures[] = {
      {0, "\x1f\x8b", "is compressed with gzip; unpack it first, with gunzip"},
      {0, "BZh", "is compressed with bzip2; unpack it first, with bunzip2"},
      {0, "\xfd\x37zXZ", "is compressed with xz; unpack it first, with unxz"},
      {0, "\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it first, with unzstd"},
      {0, "PK\3\4", "is a zip archive; extract the recording first"},
      {257, "ustar", "is a tar archive; extract the recording first"},
      {0, "\177ELF", "is a program, not a perf recording"},
      {0, "PERFFILE", "is in perf's first format, from before Linux 3.4, which is not supported"},
      {0, "\xff\xfeP\0E\0R\0F\0"sv,
       "was turned into UTF-16 text, as PowerShell's > does; copy it again as binary"},
      {0, "version https://git-lfs", "is a Git LFS pointer; fetch the recording with git lfs pull"},
  };
  if (file.empty()) return "is empty";
  for (const Signature& signature : signatures) {
    if (file.size() > signature.offset &&
        file.substr(signature.offset).starts_with(signature.magic)) {
      return signature.cause;
    }
  }
  if ("PERFILE2"sv.starts_with(file)) return "cut short inside its header";
  return "is not a perf recording: it does not start with PERFILE2";
}

class Container {
 public:
  explicit Container(Reader::State& state)
      : state_(state), part_(state.parts.front()), file_(part_.bytes) {}

  Result<void> read() {
    if (auto header = read_header(); !header) return header;
    if (header_.size == pipe_header_size) {
      state_.form = Form::pipe;
      part_.begin = pipe_header_size;
      return {};
    }
    if (auto events = read_events(); !events) return events;
    locate_data();
    return {};
  }

 private:
  [[nodiscard]] Error error(ErrorCode code, u64 offset, std::string cause) const {
    return {code, part_.name, offset, std::move(cause)};
  }

  Result<void> read_header() {
    const auto magic_in = [&](ByteOrder order) {
      return file_.size() >= 8 && load<u64>(file_.data(), order) == file_magic;
    };
    if (!magic_in(ByteOrder::little) && !magic_in(ByteOrder::big)) {
      return error(ErrorCode::not_a_recording, 0, what_it_is_instead(as_text(file_)));
    }
    state_.order = layout_.order = magic_in(ByteOrder::big) ? ByteOrder::big : ByteOrder::little;
    state_.table = EventTable({}, state_.order);
    Decoder in(file_, layout_);
    describe(in, header_);
    if (!in.ok()) return error(ErrorCode::truncated, file_.size(), "cut short inside its header");
    if (header_.size != pipe_header_size && header_.size != old_file_header_size &&
        header_.size < file_header_size) {
      return error(ErrorCode::malformed, 8, "the header has an impossible size");
    }
    // A 32-bit big-endian machine wrote the bits in words of 32. perf always sets HOSTNAME.
    FileHeader narrow = header_;
    for (u64& word : narrow.features) word = std::rotl(word, 32);
    if (state_.order == ByteOrder::big && !header_.has(Feature::hostname) &&
        narrow.has(Feature::hostname)) {
      header_ = narrow;
    }
    return {};
  }

  Result<void> read_events() {
    const Extent attrs = header_.attrs;
    if (attrs.size == 0) return {};
    if (header_.attr_size < first_attribute_size + Extent::stored_size ||
        attrs.size % header_.attr_size != 0) {
      return error(ErrorCode::malformed, 16, "the header gives the attributes an impossible size");
    }
    if (attrs.size / header_.attr_size > limit::events) {
      return error(ErrorCode::limit, 32, "claims more than 65,536 events");
    }
    if (!attrs.inside(file_)) {
      return error(ErrorCode::truncated, file_.size(),
                   "cut short before the end of its event attributes");
    }
    for (u64 at = attrs.offset; at < attrs.offset + attrs.size; at += header_.attr_size) {
      if (auto event = read_event(at); !event) return event;
    }
    return {};
  }

  Result<void> read_event(u64 offset) {
    const Bytes entry = file_.subspan(offset, header_.attr_size);
    Event& event = state_.events.emplace_back();
    Decoder attribute(entry.first(entry.size() - Extent::stored_size), layout_);
    describe(attribute, event.attr);
    if (!attribute.ok())
      return error(ErrorCode::malformed, offset, "event attribute: " + attribute.cause());

    Extent ids;
    Decoder place(entry.last(Extent::stored_size), layout_);
    describe(place, ids);
    if (ids.size == 0) return {};
    if (!ids.inside(file_)) {
      state_.damage.push_back(
          error(ErrorCode::truncated, offset, "an event's ids lie past the end of the file"));
      return {};
    }
    // Events could all claim the same bytes.
    id_count_ += ids.size / 8;
    if (id_count_ > std::min<u64>(limit::event_ids, file_.size() / 8)) {
      return error(ErrorCode::limit, offset,
                   "claims more event ids than it holds, or than 16,777,216");
    }
    Decoder list(ids.of(file_), layout_);
    list.list("ids", event.ids, ids.size / 8);
    return {};
  }

  // With no data, the feature table comes at once. No record header looks like its first offset.
  [[nodiscard]] bool is_whole_but_empty() const {
    const u64 start = header_.data.offset;
    if (header_.features == FileHeader{}.features) return start == file_.size();
    return Extent{start, 8}.inside(file_) &&
           load<u64>(&file_[start], state_.order) - start - 1 < file_.size() - start;
  }

  void locate_data() {
    const Extent data = header_.data;
    part_.begin = std::min<u64>(data.offset, file_.size());
    if (data.size == 0 && !is_whole_but_empty()) {
      state_.lose_records(error(ErrorCode::unfinished, 48,
                                "perf did not finish this file (its data size is 0): the last "
                                "records, the CPU model and the build ids may be missing"));
    } else if (!data.inside(file_)) {
      state_.lose_records(error(ErrorCode::truncated, file_.size(),
                                "cut short: the header promises " + std::to_string(data.size) +
                                    " bytes of records, and there are " +
                                    std::to_string(file_.size() - part_.begin)));
    } else {
      part_.end = data.offset + data.size;
      read_feature_table();
    }
  }

  void read_feature_table() {
    Decoder table(file_, layout_, part_.end);
    std::string lost;
    for (u32 number = 0; number < feature_count; ++number) {
      const Feature feature{number};
      if (!header_.has(feature)) continue;
      Extent extent;
      describe(table, extent);
      if (table.ok() && extent.inside(file_)) {
        state_.sections.push_back({feature, extent.of(file_), extent.offset});
      } else {
        lost += (lost.empty() ? "" : ", ") + std::string(name(feature));
      }
    }
    if (lost.empty()) return;
    state_.damage.push_back(
        error(ErrorCode::truncated, file_.size(),
              "cut short after its records, so these sections are missing: " + lost));
  }

  Reader::State& state_;
  Part& part_;
  Bytes file_;
  Layout layout_;
  FileHeader header_;
  u64 id_count_ = 0;
};

}  // namespace

Result<void> read_container(Reader::State& state) { return Container(state).read(); }

}  // namespace pevent
