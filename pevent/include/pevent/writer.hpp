// Writes a recording that perf reads.
//
//   Writer writer = Writer::create("perf.data").value();
//   writer.add_event(event);
//   writer.write(Comm{.pid = pid, .tid = tid, .comm = "sh"}, {.time = time});
//   writer.finish().value();
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "pevent/event.hpp"
#include "pevent/features.hpp"
#include "pevent/reader.hpp"
#include "pevent/record.hpp"

namespace pevent {

struct WriterOptions {
  Form form = Form::file;  // file, pipe or bare
  ByteOrder order = host_order;
  int compression_level = 0;  // of zstd, 1 to 22; 0 does not compress
};

// The first failure sticks, and finish() reports it. A file appears only when finish() succeeds.
class PEVENT_EXPORT Writer {
 public:
  // "-" is standard output. Only the owner can read the file. It replaces no program and no
  // read-only file.
  static Result<Writer> create(const std::string& path, const WriterOptions& options = {});
  // Replaces the contents of `out`, which must outlive the writer.
  static Writer to_memory(std::vector<std::uint8_t>& out, const WriterOptions& options = {});

  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;
  ~Writer();

  // Events come before the first record. Their names go into the EVENT_DESC feature.
  void add_event(const Event& event);

  // Both copy what they are given. A pipe needs its features before the first record if perf is to
  // use them. The AUXTRACE index, COMPRESSED and DIR_FORMAT are the writer's own, and are ignored.
  void set_features(const Features& features);
  // False, and nothing is set, if the section is too large for a pipe's record.
  bool set_section(Feature feature, Bytes bytes);

  // `event` counts in the order of add_event(). Where `id` leaves id or identifier 0, the event's
  // first id is written. A Sample has its own SampleId, which is written as it is.
  template <class Body>
  void write(const Body& body, SampleId id = {}, std::size_t event = 0) {
    const Layout layout = prepare(id, event);
    commit(append(scratch(), body, id, layout));
  }
  // Copies a record, which must have the writer's byte order.
  void copy(const Record& record);

  [[nodiscard]] bool failed() const;
  Result<void> finish();

  struct State;

 private:
  explicit Writer(std::unique_ptr<State> state);
  Layout prepare(SampleId& id, std::size_t event);
  std::vector<std::uint8_t>& scratch();
  void commit(const Result<void>& appended);

  std::unique_ptr<State> state_;
};

}  // namespace pevent
