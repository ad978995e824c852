// Reads a recording in file, pipe or directory form, in either byte order, compressed or not.
//
//   const Reader reader = Reader::open("perf.data").value();
//   for (const Record& record : reader.records()) ...
//   for (const Error& error : reader.damage()) ...
#pragma once

#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pevent/event.hpp"
#include "pevent/features.hpp"
#include "pevent/record.hpp"
#include "pevent/trace_records.hpp"

namespace pevent {

enum class Form { file, pipe, directory, bare };

enum class Order {
  file,  // in a directory: data, then data.0, data.1 and so on
  time,  // records with no time first; equal times in file order
};

// How long the bytes of a record can be read.
enum class Views {
  lasting,   // as long as the Reader, which for that copies them to a temporary file
  fleeting,  // until the next record
  // As `fleeting`, but the payload of an AUXTRACE is only for its size and for Reader::copy().
  fleeting_without_trace,
};

// One pass over a Reader's records.
class PEVENT_EXPORT RecordStream {
 public:
  class Source;
  explicit RecordStream(std::unique_ptr<Source> source);
  RecordStream(RecordStream&&) noexcept;
  RecordStream& operator=(RecordStream&&) noexcept;
  ~RecordStream();

  // Null at the end. The next call reuses the Record; a copy of it lasts as Views says. Throws an
  // Exception if the file has been cut short or overwritten.
  const Record* next();
  // For a part of the last record's `bytes`: where it is stored, to be given to Reader::copy().
  [[nodiscard]] Bytes stored(Bytes part) const;

  struct Iterator {
    RecordStream* stream;
    const Record* record;
    const Record& operator*() const { return *record; }
    void operator++() { record = stream->next(); }
    bool operator==(std::default_sentinel_t) const { return record == nullptr; }
  };
  Iterator begin() { return {this, next()}; }
  static std::default_sentinel_t end() { return {}; }

 private:
  std::unique_ptr<Source> source_;
};

// Immutable once open, so threads may share it. Every view that it hands out stays valid for its
// life, also when it is moved, unless fleeting ones were asked for.
class PEVENT_EXPORT Reader {
 public:
  // "-" is standard input. Opening fails only if nothing can be read; see damage().
  static Result<Reader> open(const std::string& path);
  // The bytes stay the caller's, and must outlive the reader.
  static Result<Reader> from_bytes(Bytes bytes, const std::string& name = "memory");
  // A file of records with no header, all of one layout.
  static Result<Reader> open_bare(const std::string& path, const Layout& layout);

  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  // Gives the records inside COMPRESSED and Split wrappers, not the wrappers. In a file that is cut
  // short, the last one may be an AUXTRACE with part of its payload.
  [[nodiscard]] RecordStream records() const;
  // Time order can fail, as it sorts through a temporary file.
  [[nodiscard]] Result<RecordStream> records(Order order) const;
  [[nodiscard]] Result<RecordStream> records(Order order, Views views) const;
  // Reads what a fleeting stream has left in the file. Throws as RecordStream::next() does.
  void copy(Bytes stored, std::uint8_t* out) const;

  // Why something is missing: a cut, a killed recorder, a bad section. Empty for a whole recording.
  [[nodiscard]] const std::vector<Error>& damage() const;
  // Whether that damage cost records, rather than only what describes them.
  [[nodiscard]] bool lacks_records() const;
  // Oddities that cost nothing, such as perf's own messages in a pipe recording.
  [[nodiscard]] const std::vector<Error>& remarks() const;

  // Of a directory, the folder.
  [[nodiscard]] const std::string& name() const;
  // The file as it is stored or as it was piped in; of a directory, its `data` file. The view is
  // a lasting one, and this throws as RecordStream::next() does.
  [[nodiscard]] Bytes bytes() const;
  [[nodiscard]] Form form() const;
  [[nodiscard]] ByteOrder byte_order() const;
  [[nodiscard]] bool compressed() const;
  // The folder with kcore, kallsyms and modules that `perf record --kcore` made; else empty.
  [[nodiscard]] const std::string& kcore_dir() const;

  [[nodiscard]] const std::vector<Event>& events() const;
  // Null if no event has the id. Id 0 is the first event's.
  [[nodiscard]] const Event* event_of(std::uint64_t id) const;
  [[nodiscard]] const Features& features() const;
  [[nodiscard]] const std::vector<Section>& sections() const;

  // From the first AUXTRACE_INFO; empty if there is no hardware trace.
  [[nodiscard]] std::optional<TraceKind> trace_kind() const;
  // Fails with a sentence that says what the recording has instead.
  [[nodiscard]] Result<IntelPtInfo> intel_pt() const;
  // A usable conversion from TIME_CONV or else from Intel PT's AUXTRACE_INFO, or why there is none.
  [[nodiscard]] Result<TimeConv> time_conv() const;

  struct State;

 private:
  explicit Reader(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace pevent
