// A file that appears whole or not at all.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pevent/error.hpp"
#include "support/descriptor.hpp"
#include "support/mapped_file.hpp"

namespace pevent::support {

// A nameless file in $TMPDIR; empty, with errno set, if there can be none.
Descriptor open_temporary();

// Until commit() the file has no name, so a full disk or a signal leaves nothing behind, and an
// older file of that name is untouched. Writes are buffered; the first failure sticks.
// Only its owner can read it, since all that comes from a recording is as private as a recording.
class OutputFile {
 public:
  // "-" is standard output. It, a FIFO and a device are streams: they get bytes as they come.
  // A read-only file is refused.
  static Result<OutputFile> create(const std::string& path);
  // Scratch space in $TMPDIR that never gets a name. Read it back with map().
  static Result<OutputFile> temporary();

  void write(Bytes bytes);
  void write(std::string_view text) { write(as_bytes(text)); }
  // Replaces bytes already written. Not for streams.
  void overwrite(std::uint64_t offset, Bytes bytes);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool is_stream() const { return stream_; }
  [[nodiscard]] bool failed() const { return error_.has_value(); }

  // Shows a full disk before any of several files is committed.
  Result<void> flush();
  Result<void> commit();
  Result<MappedFile> map();

 private:
  OutputFile(Descriptor file, std::string name, std::string target, bool stream);
  void drain();
  void write_through(Bytes bytes);
  Result<void> copy_to(const std::string& path);

  Descriptor file_;
  std::string name_;    // for messages
  std::string target_;  // with links resolved
  bool stream_;
  std::vector<std::uint8_t> buffer_;
  std::uint64_t size_ = 0;
  std::optional<Error> error_;
};

}  // namespace pevent::support
