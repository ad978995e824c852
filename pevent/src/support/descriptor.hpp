// Owns a file descriptor, and turns errno into an Error.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <new>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "pevent/error.hpp"

namespace pevent::support {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

// "FILE: cannot open: No such file or directory", from errno. A lack of memory is no fault of the
// file, and is thrown.
inline Error system_error(const std::string& file, std::string_view action) {
  if (errno == ENOMEM) throw std::bad_alloc();
  const std::string reason = std::generic_category().message(errno);
  return {ErrorCode::io, file, {}, "cannot " + std::string(action) + ": " + reason};
}

}  // namespace pevent::support
