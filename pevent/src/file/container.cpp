// Reads what surrounds the records: the header, the attributes and the feature table.
#include "file/file_header.hpp"
#include "file/reader_state.hpp"
#include "file/signatures.hpp"
#include "file/stray_text.hpp"
#include "record/decoder.hpp"
#include "record/describe_attribute.hpp"
#include "record/limits.hpp"

namespace pevent {
namespace {

class Container {
 public:
  explicit Container(Reader::State& state)
      : state_(state), part_(state.parts.front()), file_(part_.bytes) {}

  Result<void> read() {
    const u64 start = text_before_header(load_part({0, longest_leading_text + file_header_size}));
    if (start != 0) state_.ignore_text(0);
    if (auto header = read_header(start); !header) return header;
    if (header_.size == pipe_header_size) {
      state_.form = Form::pipe;
      part_.begin = start + pipe_header_size;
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

  // Loads as much of the extent as the file has.
  Bytes load_part(Extent extent) {
    const Bytes rest = file_.subspan(std::min<u64>(extent.offset, file_.size()));
    return part_.mapping.load(rest.first(std::min<u64>(extent.size, rest.size())));
  }

  Result<void> read_header(u64 start) {
    const auto order = order_of_magic(file_.subspan(start));
    if (!order) return error(ErrorCode::not_a_recording, 0, what_it_is_instead(as_text(file_)));
    state_.order = layout_.order = *order;
    state_.table = EventTable({}, state_.order);
    Decoder in(file_, layout_, start);
    describe(in, header_);
    if (!in.ok()) return error(ErrorCode::truncated, file_.size(), "cut short inside its header");
    if (header_.size != pipe_header_size && header_.size != old_file_header_size &&
        header_.size < file_header_size) {
      return error(ErrorCode::malformed, 8, "the header has an impossible size");
    }
    // A 32-bit big-endian machine writes the feature bits in 32-bit words. That shows in HOSTNAME,
    // which perf always sets.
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
    const Bytes entry = load_part({offset, header_.attr_size});
    Event& event = state_.events.emplace_back();
    Decoder attribute(entry.first(entry.size() - Extent::stored_size), layout_);
    describe(attribute, event.attr);
    if (!attribute.ok())
      return error(ErrorCode::malformed, offset, "event attribute: " + attribute.cause());

    Extent ids;
    Decoder extent(entry.last(Extent::stored_size), layout_);
    describe(extent, ids);
    if (ids.size == 0) return {};
    if (!ids.inside(file_)) {
      if (!std::exchange(ids_lost_, true)) {
        state_.damage.push_back(
            error(ErrorCode::truncated, offset, "an event's ids lie past the end of the file"));
      }
      return {};
    }
    // The total is limited, as all events could point to the same list of ids.
    id_count_ += ids.size / 8;
    if (id_count_ > std::min<u64>(limit::event_ids, file_.size() / 8)) {
      return error(ErrorCode::limit, offset,
                   "claims more event ids than it holds, or than 16,777,216");
    }
    Decoder list(load_part(ids), layout_);
    list.list("ids", event.ids, ids.size / 8);
    return {};
  }

  // A data size of 0 means no records, or that perf was killed. In the first case the feature table
  // comes at once, and starts with an offset into the rest of the file, which no record header
  // resembles.
  [[nodiscard]] bool is_whole_but_empty() {
    const u64 start = header_.data.offset;
    if (header_.features == FileHeader{}.features) return start == file_.size();
    return Extent{start, 8}.inside(file_) &&
           load<u64>(load_part({start, 8}).data(), state_.order) - start - 1 < file_.size() - start;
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
    Decoder table(load_part({part_.end, feature_count * Extent::stored_size}), layout_);
    std::string lost;
    for (u32 number = 0; number < feature_count; ++number) {
      const Feature feature{number};
      if (!header_.has(feature)) continue;
      Extent extent;
      describe(table, extent);
      if (table.ok() && extent.inside(file_)) {
        state_.sections.push_back({feature, load_part(extent), extent.offset});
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
  bool ids_lost_ = false;
};

}  // namespace

Result<void> read_container(Reader::State& state) { return Container(state).read(); }

}  // namespace pevent
