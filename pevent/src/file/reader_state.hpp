// What a Reader learns when it opens a recording, and the steps that learn it, in order.
#pragma once

#include <cstdint>
#include <deque>
#include <utility>

#include "file/event_table.hpp"
#include "file/input.hpp"
#include "pevent/reader.hpp"
#include "support/mapped_file.hpp"

namespace pevent {

// One file of a recording.
struct Part {
  std::string name;
  support::MappedFile mapping{};     // empty if the bytes are the caller's
  Bytes bytes{};                     // to be read through `mapping`
  std::uint64_t begin = 0, end = 0;  // of the records that can be read
};

struct Reader::State {
  std::string name;
  Form form = Form::file;
  ByteOrder order = host_order;
  std::string kcore_dir;
  std::deque<Part> parts;
  // A "wrapper" is a COMPRESSED or Split record. This holds, for each, the records that it
  // completed and then 8 zero bytes.
  support::MappedFile unwrapped;
  bool compressed = false;
  // The part and offset of the last record that may describe the recording.
  std::pair<std::uint64_t, std::uint64_t> last_description{};

  std::vector<Event> events;  // until they move into the table
  EventTable table;
  std::vector<Section> sections;
  Features features;
  std::optional<Record> auxtrace_info;  // the first
  std::optional<TraceKind> trace_kind;  // of that record
  std::optional<TimeConv> time_conv;
  std::vector<Error> damage, remarks;
  bool lacks_records = false;
  bool has_text = false;

  void lose_records(Error why) {
    damage.push_back(std::move(why));
    lacks_records = true;
  }

  // One remark stands for all the text in a pipe.
  void ignore_text(std::uint64_t offset) {
    if (std::exchange(has_text, true)) return;
    remarks.push_back({ErrorCode::malformed, parts.front().name, offset,
                       "ignoring text that is no part of the recording, such as perf's messages"});
  }
};

Result<Part> open_part(const std::string& path, Content content);
// Adds the data.N files of a folder. `expected` says that there must be some.
Result<void> open_data_files(const std::string& folder, bool expected, Reader::State& state);
// Reads the header of the first part, and a file's attributes and feature table.
Result<void> read_container(Reader::State& state);
// Finds how far each part's records can be read, and unwraps what is wrapped.
Result<void> survey_records(Reader::State& state);
// Reads the records that describe the recording, such as a pipe's attributes, and decodes the
// features.
Result<void> gather_description(Reader::State& state);

}  // namespace pevent
