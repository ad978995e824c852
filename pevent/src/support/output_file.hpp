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
  // A new file that has its name from the start, for a folder that itself appears only when whole.
  static Result<OutputFile> create_directly(const std::string& path);
  // Scratch space in $TMPDIR that never gets a name. Read it back with map().
  static Result<OutputFile> temporary();

  void write(Bytes bytes);
  void write(std::string_view text) { write(as_bytes(text)); }
  // Replaces bytes already written. Not for streams.
  void overwrite(std::uint64_t offset, Bytes bytes);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool is_stream() const { return stream_; }
  [[nodiscard]] bool failed() const { return error_.has_value(); }

  // Writes what is buffered, and gives the first failure so far.
  Result<void> flush();
  // Ends the file and gives it its name. Meanwhile it takes twice its size on the disk.
  Result<void> commit();
  Result<MappedFile> map();

 private:
  OutputFile(Descriptor file, std::string name, std::string target, bool stream);
  void drain();
  void write_through(Bytes bytes);

  Descriptor file_;
  std::string name_;    // for messages
  std::string target_;  // with links resolved
  bool stream_;
  std::vector<std::uint8_t> buffer_;
  std::uint64_t size_ = 0;
  std::optional<Error> error_;
};

}  // namespace pevent::support
